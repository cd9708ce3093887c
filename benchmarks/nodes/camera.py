"""A simulated camera that publishes serialized frames and records the results for them."""

import time
from typing import NamedTuple

from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_msgs.msg import Float32
from vision_msgs.msg import Detection2DArray, Detection3DArray

from benchmarks.common.camera_info import create_camera_info
from benchmarks.common.frames import SerializedFrames
from dyolo_ros.messages.cdr import CdrReader
from dyolo_ros.messages.deserialization import Time
from dyolo_ros.messages.objects.outputs import ObjectOutput
from dyolo_ros.messages.topics import CameraTopics
from dyolo_ros.ros.transport.subscription import Qos

_OBJECT_MESSAGE_TYPES = {
    ObjectOutput.DETECTIONS_3D: Detection3DArray,
    ObjectOutput.TIME_TO_COLLISION: Float32,
}


class FrameResult(NamedTuple):
    """A received Detection2DArray."""

    receive_time: float  # from time.perf_counter
    box_count: int


class SimulatedCamera:
    """A reliable image publisher of depth 1. `results` maps each processed frame's stamp to its result.

    It also publishes a calibration and subscribes to the 3D outputs, so that the node computes them.
    """

    def __init__(self, node: Node, topics: CameraTopics, frames: SerializedFrames) -> None:
        self.results: dict[Time, FrameResult] = {}
        self._node, self._frames = node, frames
        message_type = CompressedImage if frames.is_compressed else Image
        self._publisher = node.create_publisher(message_type, topics.image, 1)
        self._camera_info_publisher = node.create_publisher(
            CameraInfo, topics.camera_info, Qos(reliable=True, transient_local=True).to_profile()
        )
        self._camera_info_publisher.publish(create_camera_info(frames.size))
        self._subscriptions = [
            node.create_subscription(Detection2DArray, topics.detections, self._on_detections, 100, raw=True),
            *(
                node.create_subscription(message_type, output.get_topic(topics), lambda _: None, 1, raw=True)
                for output, message_type in _OBJECT_MESSAGE_TYPES.items()
            ),
        ]

    def close(self) -> None:
        """Destroy the publishers and the subscriptions."""
        self._node.destroy_publisher(self._publisher)
        self._node.destroy_publisher(self._camera_info_publisher)
        for subscription in self._subscriptions:
            self._node.destroy_subscription(subscription)

    def publish_frame(self, index: int) -> tuple[Time, float]:
        """Publish the frame at `index` if the topic has a subscriber.

        Returns:
            The frame's stamp, and the value of `time.perf_counter` immediately before publication.
        """
        stamp = Time(*divmod(time.time_ns(), 10**9))
        message = self._publisher.get_subscription_count() and self._frames.get_stamped_message(index, stamp)
        publish_time = time.perf_counter()
        if message:
            self._publisher.publish(message)
        return stamp, publish_time

    def _on_detections(self, serialized: bytes) -> None:
        receive_time, reader = time.perf_counter(), CdrReader(serialized)
        stamp, _frame_id = Time(reader.read_integer("i"), reader.read_integer("I")), reader.read_string()
        self.results[stamp] = FrameResult(receive_time, box_count=reader.read_integer("I"))
