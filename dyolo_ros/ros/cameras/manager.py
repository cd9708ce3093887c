"""The resources that exist while the node is in the active state."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack

from rclpy.node import Node

from dyolo_ros.imaging.image import Image
from dyolo_ros.messages.camera_info import MountCache
from dyolo_ros.messages.ego.state import EgoStateSource
from dyolo_ros.messages.topics import CameraTopics
from dyolo_ros.perception.camera_setup import CameraSetup
from dyolo_ros.perception.inference.dehazer import Dehazer
from dyolo_ros.perception.pipeline import Pipeline
from dyolo_ros.perception.stream import Stream
from dyolo_ros.ros.cameras.debug_publisher import DebugPublisher
from dyolo_ros.ros.cameras.handler import CameraHandler
from dyolo_ros.ros.cameras.object_publisher import ObjectPublisher
from dyolo_ros.ros.cameras.scheduler import FrameScheduler
from dyolo_ros.ros.cameras.worker import LatestJobWorker
from dyolo_ros.ros.diagnostics.publisher import DiagnosticsPublisher
from dyolo_ros.ros.parameters.schema import Settings
from dyolo_ros.ros.transport.ego_listener import EgoListener
from dyolo_ros.ros.transport.entities import destroy_new_entities_on_error

logger = logging.getLogger(__name__)


class CameraManager:
    """Owns the camera handlers, the worker threads and the diagnostics, from construction until `close`.

    If the constructor raises, it leaves no thread, subscription or publisher.

    Args:
        node: The node that owns the subscriptions, publishers and timer.
        settings: The current parameter values.
        pipeline: The pipeline that all cameras share.
        camera_configurations: Per camera, its topics and its setup from the parameters.
        mount_cache: The mounts from /tf_static.
    """

    def __init__(
        self,
        node: Node,
        settings: Settings,
        pipeline: Pipeline,
        camera_configurations: Sequence[tuple[CameraTopics, CameraSetup]],
        mount_cache: MountCache,
    ) -> None:
        self._settings, self._pipeline, self._mount_cache = settings, pipeline, mount_cache
        self._debug_dehazer: Dehazer | None = None
        self._ego_source = EgoStateSource(
            mount_cache, target_frame=settings.target_frame, odometry_topic=settings.odometry_topic
        )
        with destroy_new_entities_on_error(node), ExitStack() as rollback_stack:
            self._ego_listener = EgoListener(node, self._ego_source)
            self._inference_worker = FrameScheduler(pipeline, len(camera_configurations)).worker
            rollback_stack.callback(self._inference_worker.stop)
            self._debug_worker = LatestJobWorker("debug", DebugPublisher.publish_frame)
            rollback_stack.callback(self._debug_worker.stop)
            self.cameras = [
                self._open_camera(node, *configuration) for configuration in camera_configurations
            ]
            self._diagnostics_publisher = DiagnosticsPublisher(
                node, settings, pipeline, self.cameras, self._inference_worker
            )
            rollback_stack.pop_all()

    def close(self) -> None:
        """Destroy the subscriptions, stop the worker threads, and then destroy the publishers."""
        for camera in self.cameras:
            camera.unsubscribe()
        self._ego_listener.close()
        self._inference_worker.stop()
        self._debug_worker.stop()
        self._diagnostics_publisher.close()
        for camera in self.cameras:
            camera.close()
        if self._debug_dehazer:
            self._debug_dehazer.close()

    def _open_camera(self, node: Node, topics: CameraTopics, setup: CameraSetup) -> CameraHandler:
        camera = CameraHandler(
            node,
            topics,
            Stream(self._pipeline, tracking=self._settings.tracking),
            worker=self._inference_worker,
            object_publisher=ObjectPublisher(node, topics, self._ego_source),
            debug_publisher=DebugPublisher(
                node, topics, self._settings, self._debug_worker, self._dehaze_debug_image
            ),
            setup=setup,
            mount_cache=self._mount_cache,
        )
        logger.info("Reading %s, publishing %s", camera.name, node.resolve_topic_name(topics.detections))
        return camera

    def _dehaze_debug_image(self, image: Image) -> Image:
        """Dehaze `image` with a separate, lazily created dehazer: the pipeline's would block detection."""
        pipeline = self._pipeline
        self._debug_dehazer = self._debug_dehazer or Dehazer(
            pipeline.model.metadata.dehazer, backend=pipeline.runner.backend
        )
        return self._debug_dehazer(image)
