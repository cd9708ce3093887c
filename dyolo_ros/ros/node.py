"""The lifecycle node."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rclpy.exceptions import ParameterException
from rclpy.executors import SingleThreadedExecutor
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNode, TransitionCallbackReturn
from rclpy.parameter import Parameter
from rclpy.publisher import PublisherEventCallbacks  # its defining module differs between releases
from std_msgs.msg import Header
from vision_msgs.msg import LabelInfo

from dyolo_ros.errors import DyoloError, InputError, describe_exception
from dyolo_ros.messages.serialization import serialize_label_info
from dyolo_ros.messages.topics import NODE_NAME
from dyolo_ros.perception.camera_setup import build_camera_setups
from dyolo_ros.perception.inference.thresholds import validate_class_names
from dyolo_ros.perception.pipeline import Pipeline
from dyolo_ros.ros.cameras.manager import CameraManager
from dyolo_ros.ros.log_handler import RosLogHandler
from dyolo_ros.ros.malloc_tuning import release_unused_memory
from dyolo_ros.ros.parameters.declaration import declare_settings
from dyolo_ros.ros.parameters.topic_resolution import resolve_camera_topics
from dyolo_ros.ros.rclpy_internals import destroy_state_machine
from dyolo_ros.ros.transport.subscription import Qos
from dyolo_ros.ros.transport.tf_listener import subscribe_to_static_transforms

logger = logging.getLogger(__name__)


class PerceptionNode(LifecycleNode):
    """Loads the model on `configure`, and subscribes to the cameras on `activate`.

    The constructor raises InputError for an invalid parameter.
    """

    def __init__(self) -> None:
        try:
            super().__init__(NODE_NAME)
        except ParameterException as error:  # from use_sim_time, which rclpy declares
            raise InputError(f"invalid parameter: {error}") from error
        self._log_handler = RosLogHandler(self.get_logger())
        self._log_handler.attach_to_package_logger()
        self._pipeline: Pipeline | None = None
        self._camera_manager: CameraManager | None = None
        self.settings = declare_settings(self, self._apply_parameter_changes)
        topics = resolve_camera_topics(self, self.settings)
        setups = build_camera_setups(
            len(topics),
            heights=self.settings.camera_heights,
            pitches=self.settings.camera_pitches,
            rotations=self.settings.camera_rotations,
            mask_paths=self.settings.camera_masks,
            rectifications=self.settings.camera_rectified,
            corridor_half_width=self.settings.corridor_half_width,
        )
        self._camera_configurations = list(zip(topics, setups, strict=True))
        self._mount_cache = subscribe_to_static_transforms(self, self.settings.ground_frame)
        self._label_info_publisher = self.create_publisher(
            LabelInfo, "~/label_info", Qos(reliable=True, transient_local=True).to_profile()
        )

    def create_publisher(self, *args: Any, **kwargs: Any) -> Any:
        """Create a publisher without rclpy's default event handlers, which the executor polls per message."""
        kwargs.setdefault("event_callbacks", PublisherEventCallbacks(use_default_callbacks=False))
        return super().create_publisher(*args, **kwargs)

    def configure_and_activate(self) -> None:
        """Trigger the `configure` and `activate` transitions. Raise DyoloError if either fails."""
        self._load_pipeline()  # before the transition, whose callback cannot propagate an exception
        success = TransitionCallbackReturn.SUCCESS
        if self.trigger_configure() != success or self.trigger_activate() != success:
            raise DyoloError("cannot activate the node: see the log above")

    def spin_until(self, should_stop: Callable[[], bool]) -> None:
        """Execute callbacks on the calling thread until `should_stop` returns True.

        A multi-threaded executor would starve the timers when /clock has a high rate.
        """
        executor = SingleThreadedExecutor()
        executor.add_node(self)
        while not should_stop():
            try:
                executor.spin_once(timeout_sec=0.2)
            except rclpy_implementation.RCLError as error:  # Humble raises it for an invalid transition
                logger.error("%s", error)
            self._log_handler.close_expired_windows(time.time())
        executor.shutdown()

    def close(self) -> None:
        """Stop the subscriptions, the worker threads and the backend in that order, and destroy the node."""
        self._unload_pipeline()
        self._log_handler.close_expired_windows(math.inf)
        with suppress(RuntimeError):  # already finalized, or interrupted during a transition
            self.trigger_shutdown()
        self.destroy_node()
        destroy_state_machine(self)

    def on_configure(self, state: Any) -> TransitionCallbackReturn:
        return _run_transition("configure", self._load_pipeline)

    def on_activate(self, state: Any) -> TransitionCallbackReturn:
        return _run_transition("activate", self._open_cameras)

    def on_deactivate(self, state: Any) -> TransitionCallbackReturn:
        return _run_transition("deactivate", self._close_cameras, release_unused_memory)

    def on_cleanup(self, state: Any) -> TransitionCallbackReturn:
        return _run_transition("cleanup", self._unload_pipeline, release_unused_memory)

    def on_shutdown(self, state: Any) -> TransitionCallbackReturn:
        return _run_transition("shutdown", self._unload_pipeline)

    def _load_pipeline(self) -> Pipeline:
        """Return the pipeline, and create it if it is not loaded."""
        if self._pipeline is None:
            settings = self.settings
            self._pipeline = Pipeline(
                settings.model,
                dehaze=settings.dehaze,
                backend=settings.backend,
                min_score=settings.min_score,
                class_min_scores=settings.class_min_scores,
                classes=settings.classes,
                class_names=settings.class_names,
                cameras=len(self._camera_configurations),
                input_size=settings.input_size,
                wait_for_compilation=False,
            )
            self.set_parameters([Parameter("min_score", value=self._pipeline.min_score)])
        return self._pipeline

    def _unload_pipeline(self) -> None:
        self._close_cameras()
        if self._pipeline:
            self._pipeline.close()
        self._pipeline = None

    def _open_cameras(self) -> None:
        self._camera_manager = CameraManager(
            self, self.settings, self._load_pipeline(), self._camera_configurations, self._mount_cache
        )

    def _close_cameras(self) -> None:
        if self._camera_manager:
            self._camera_manager.close()
        self._camera_manager = None

    def _apply_parameter_changes(self, changes: dict[str, Any]) -> None:
        """Apply `changes`, the new values by parameter name, to the pipeline and the streams."""
        if self._pipeline is None:
            return
        # Only `class_min_scores` can then raise, so it is first: a rejected update changes nothing.
        validate_class_names("classes", changes.get("classes", ()), self._pipeline.class_names)
        for name in ("class_min_scores", "classes", "dehaze", "min_score"):
            if name in changes:
                setattr(self._pipeline, name, changes[name])
        if "min_score" in changes or "class_min_scores" in changes:
            header = Header(stamp=self.get_clock().now().to_msg())
            self._label_info_publisher.publish(
                serialize_label_info(header, self._pipeline.class_names, self._pipeline.lowest_min_score)
            )
        if "tracking" in changes and self._camera_manager:
            for camera in self._camera_manager.cameras:
                camera.stream.tracking = changes["tracking"]


def _run_transition(transition_name: str, *actions: Callable[[], object]) -> TransitionCallbackReturn:
    """Call `actions` in order. If one raises, log the exception and return FAILURE."""
    try:
        for action in actions:
            action()
    except Exception as error:  # rclpy would discard it without logging
        logger.error(
            "The %s transition failed: %s", transition_name, describe_exception(error), exc_info=error
        )
        return TransitionCallbackReturn.FAILURE
    return TransitionCallbackReturn.SUCCESS
