"""Debug images and markers, rendered on a separate thread and only for topics with a subscriber."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.node import Node
from sensor_msgs.msg import Image as ImageMessage
from visualization_msgs.msg import MarkerArray

from dyolo_ros.imaging.image import Image, ImageSize
from dyolo_ros.imaging.image_decoder import DecodedImage
from dyolo_ros.imaging.letterbox import resize_keeping_aspect_ratio
from dyolo_ros.messages.markers import serialize_markers
from dyolo_ros.messages.serialization import serialize_image
from dyolo_ros.messages.topics import CameraTopics
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.output.drawing import draw_detections
from dyolo_ros.ros.cameras.worker import LatestJobWorker
from dyolo_ros.ros.parameters.schema import Settings


class DebugJob(NamedTuple):
    """One processed frame that is queued for the debug worker."""

    header: Any
    decoded_image: DecodedImage
    detections: Detections


class DebugPublisher:
    """Publishes one camera's overlay, dehazed image and markers.

    The QoS is reliable, which is compatible with every subscriber, with depth 1, so that a slow
    subscriber does not block publishing.
    """

    def __init__(
        self,
        node: Node,
        topics: CameraTopics,
        settings: Settings,
        worker: LatestJobWorker["DebugPublisher", DebugJob],
        dehaze_image: Callable[[Image], Image],
    ) -> None:
        self._node, self._settings, self._worker, self._dehaze_image = node, settings, worker, dehaze_image
        self._overlay_publisher = node.create_publisher(ImageMessage, topics.overlay, 1)
        self._dehazed_publisher = node.create_publisher(ImageMessage, topics.dehazed, 1)
        self._marker_publisher = node.create_publisher(MarkerArray, topics.markers, 1)
        self._publishers = (self._overlay_publisher, self._dehazed_publisher, self._marker_publisher)
        self._last_submit_time = float("-inf")

    def submit_frame(self, header: Any, decoded_image: DecodedImage, detections: Detections) -> None:
        """Queue the frame without blocking, if `debug_rate` allows it and a debug topic has a subscriber."""
        now, period = time.monotonic(), 1 / self._settings.debug_rate
        is_due = now - self._last_submit_time >= period
        if is_due and any(publisher.get_subscription_count() for publisher in self._publishers):
            # Advance by one period instead of to `now`, so that jitter does not skip frames.
            self._last_submit_time = max(self._last_submit_time + period, now - period / 2)
            self._worker.submit_job(self, DebugJob(header, decoded_image, detections))

    def publish_frame(self, job: DebugJob) -> None:
        """Render and publish `job` on each debug topic that has a subscriber."""
        header, decoded_image, detections = job
        if self._marker_publisher.get_subscription_count():
            lifetime_seconds = max(self._settings.camera_timeout, 2 / self._settings.debug_rate)
            self._marker_publisher.publish(serialize_markers(header, detections, lifetime_seconds))
        has_overlay_subscriber = self._overlay_publisher.get_subscription_count() > 0
        has_dehazed_subscriber = self._dehazed_publisher.get_subscription_count() > 0
        if not (has_overlay_subscriber or has_dehazed_subscriber):
            return
        source_long_side = max(decoded_image.source_size)
        long_side = min(int(self._settings.debug_size), source_long_side)
        resized_image = resize_keeping_aspect_ratio(
            decoded_image.decode_full_resolution(), ImageSize(long_side, long_side)
        )
        if has_overlay_subscriber:
            overlay = draw_detections(resized_image, detections, scale=long_side / source_long_side)
            self._overlay_publisher.publish(serialize_image(header, overlay))
        if has_dehazed_subscriber:
            self._dehazed_publisher.publish(serialize_image(header, self._dehaze_image(resized_image)))

    def close(self) -> None:
        for publisher in self._publishers:
            self._node.destroy_publisher(publisher)
