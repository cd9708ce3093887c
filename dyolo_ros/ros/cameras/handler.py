"""A frame's path through the node: from the image subscription to the detection and visibility topics."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from rclpy.node import Node
from rclpy.serialization import deserialize_message
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Float32
from vision_msgs.msg import Detection2DArray

from dyolo_ros.errors import FrameError, describe_exception
from dyolo_ros.messages.camera_info import CalibrationCache, MountCache
from dyolo_ros.messages.deserialization import Header
from dyolo_ros.messages.image_conversion import decode_image_message
from dyolo_ros.messages.serialization import get_stamp_seconds, serialize_detections, serialize_float32
from dyolo_ros.messages.topics import CameraTopics
from dyolo_ros.perception.camera_setup import CameraSetup
from dyolo_ros.perception.stream import PreparedFrame, Stream
from dyolo_ros.ros.cameras.debug_publisher import DebugPublisher
from dyolo_ros.ros.cameras.object_publisher import ObjectPublisher
from dyolo_ros.ros.cameras.worker import LatestJobWorker
from dyolo_ros.ros.diagnostics.camera_health import CameraHealth
from dyolo_ros.ros.diagnostics.status import HealthStatus, Severity
from dyolo_ros.ros.transport import graph
from dyolo_ros.ros.transport.image_subscription import ImageSubscription
from dyolo_ros.ros.transport.middleware import get_message_loss_hint
from dyolo_ros.ros.transport.subscription import MatchedSubscription

logger = logging.getLogger(__name__)


class CameraHandler:
    """One camera's subscriptions and publishers. It queues frames from construction until `unsubscribe`.

    `prepare_frame` and `publish_result` run on one worker thread at a time, and the other methods on the
    executor's. The threads share `stream.calibration` and `health` without a lock: each update is a
    single assignment, which the GIL makes atomic.

    Args:
        node: The node that owns the subscriptions and publishers.
        topics: The camera's topic names.
        stream: The camera's perception state.
        worker: The worker of the `FrameScheduler`.
        object_publisher: Publishes the topics for a planner.
        debug_publisher: Receives each processed frame.
        setup: The camera's setup from the parameters, which overrides TF.
        mount_cache: The mounts from /tf_static.
    """

    def __init__(
        self,
        node: Node,
        topics: CameraTopics,
        stream: Stream,
        *,
        worker: LatestJobWorker["CameraHandler", bytes],
        object_publisher: ObjectPublisher,
        debug_publisher: DebugPublisher,
        setup: CameraSetup,
        mount_cache: MountCache,
    ) -> None:
        self.name = graph.resolve_topic_name(node, topics.image)
        self.stream, self.health = stream, CameraHealth()
        self._node, self._topics = node, topics
        self._worker, self._debug_publisher = worker, debug_publisher
        self._object_publisher = object_publisher
        self._setup, self._mount_cache = setup, mount_cache
        self._calibration_cache = CalibrationCache(self.name, setup.rectification)
        self._camera_info_topic = graph.resolve_topic_name(node, topics.camera_info)
        self._detection_publisher = node.create_publisher(Detection2DArray, topics.detections, 10)
        self._visibility_publisher = node.create_publisher(Float32, topics.visibility, 10)
        self._camera_info_subscription = MatchedSubscription(
            node, CameraInfo, topics.camera_info, self._on_camera_info
        )
        self._image_subscription = ImageSubscription(node, topics.image, self._on_image)

    def prepare_frame(self, serialized: bytes) -> tuple[Header, PreparedFrame] | None:
        """Decode and preprocess the image message `serialized`. On an error, report it and return None."""
        with self._handle_frame_errors():
            if (message := self._image_subscription.read_frame(serialized)) is None:
                return None
            header = message.header
            is_calibrated = self.stream.calibration is not None
            setup = self._mount_cache.complete_setup(
                self._setup, header.frame_id, is_calibrated=is_calibrated
            )
            setup.apply_to_stream(self.stream)
            decoded_image = decode_image_message(
                message, setup.rotate_sizes(self.stream.pipeline.decode_sizes)
            )
            stamp, now = get_stamp_seconds(header), self._node.get_clock().now().nanoseconds * 1e-9
            age_seconds = now - stamp if stamp and now else 0.0  # in ROS, a time of 0 is unset
            return header, self.stream.prepare(decoded_image, stamp, age_seconds=age_seconds)
        return None

    def publish_result(self, header: Header, prepared_frame: PreparedFrame) -> None:
        """Postprocess `prepared_frame` after `Pipeline.detect`, and publish its outputs with `header`."""
        with self._handle_frame_errors():
            detections = self.stream.finish(prepared_frame)
            self._detection_publisher.publish(serialize_detections(header, detections))
            self._visibility_publisher.publish(serialize_float32(detections.visibility))
            self._object_publisher.publish_frame(header, detections)
            latency_seconds = self._node.get_clock().now().nanoseconds * 1e-9 - prepared_frame.stamp
            self.health.record_result(detections, latency_seconds)
            self._debug_publisher.submit_frame(header, prepared_frame.task.decoded_image, detections)

    def update_status(self, timeout_seconds: float, *, is_stalled: bool) -> HealthStatus:
        """Match the publishers' QoS, sample the frame counters, and return the camera's status."""
        self._image_subscription.match_publishers()
        self._camera_info_subscription.match_publishers()
        self.health.sample_counters(self._image_subscription.subscription.lost_count)
        if is_stalled:
            return HealthStatus(Severity.ERROR, "no frames are processed: inference has stalled")
        diagnose_timeout = partial(graph.diagnose_missing_frames, self._node, self._topics.image)
        output_warnings = self._object_publisher.get_warnings()
        return self.health.get_status(
            timeout_seconds, diagnose_timeout, get_message_loss_hint, output_warnings
        )

    def publish_zero_visibility(self) -> None:
        """Publish visibility 0, so that consumers do not interpret missing detections as an empty road."""
        self._visibility_publisher.publish(serialize_float32(0.0))

    def get_metrics(self, *, is_unavailable: bool) -> dict[str, object]:
        """Return the diagnostic values by key. The visibility is 0 if `is_unavailable`."""
        detections = self.health.last_detections
        if detections is not None and detections.positions is None and detections.ranging_error:
            ranging_status = f"off: {detections.ranging_error}"
        elif self.stream.calibration:
            ranging_status = "by object height and road" if self.stream.mount else "by object height"
        else:
            reason = self._calibration_cache.error_message or f"no CameraInfo on {self._camera_info_topic}"
            ranging_status = f"off: {reason}"
        metrics = self.health.get_metrics(is_unavailable=is_unavailable)
        metrics.update(self._object_publisher.get_metrics(is_unavailable=is_unavailable))
        return {
            **metrics,
            "ranging": ranging_status,
            "qos": self._image_subscription.subscription.qos_description,
        }

    def unsubscribe(self) -> None:
        self._image_subscription.subscription.close()
        self._camera_info_subscription.close()

    def close(self) -> None:
        """Destroy the publishers. Call this only after the workers have stopped."""
        self._node.destroy_publisher(self._detection_publisher)
        self._node.destroy_publisher(self._visibility_publisher)
        self._object_publisher.close()
        self._debug_publisher.close()

    def _on_image(self, serialized: bytes) -> None:
        self.health.record_arrival(replaced_queued_frame=self._worker.submit_job(self, serialized))

    def _on_camera_info(self, serialized: bytes) -> None:
        deserialize = partial(deserialize_message, serialized, CameraInfo)
        self.stream.calibration = self._calibration_cache.update_calibration(serialized, deserialize)

    @contextmanager
    def _handle_frame_errors(self) -> Iterator[None]:
        """Catch any exception, record it in `health` and publish visibility 0."""
        self._worker.reset_job_timer()
        try:
            yield
        except Exception as error:
            self.health.record_failure(error)
            self._object_publisher.clear_frame()
            self.publish_zero_visibility()
            log_level = logging.WARNING if isinstance(error, FrameError) else logging.ERROR
            logger.log(
                log_level, "%s: frame skipped: %s", self.name, describe_exception(error), exc_info=error
            )
