"""A camera's subscription, which follows its publisher's message type and queues video packets."""

from collections import deque
from collections.abc import Callable
from contextlib import suppress

from rclpy.node import Node

from dyolo_ros.errors import FrameError
from dyolo_ros.messages.deserialization import COMPRESSED_IMAGE, IMAGE, deserialize_camera_message
from dyolo_ros.messages.topics import is_compressed
from dyolo_ros.messages.video import ImageMessage, VideoMessageDecoder, is_video_packet
from dyolo_ros.ros.transport import graph
from dyolo_ros.ros.transport.subscription import MatchedSubscription

_COMPRESSED_HISTORY_DEPTH = 32  # a depth of 1 would lose video packets whenever the executor is late
_MAX_QUEUED_PACKETS = 256  # beyond this the oldest is discarded, which the decoder detects as a loss


class ImageSubscription:
    """Passes each serialized Image, CompressedImage or CompressedVideo on `topic` to `callback`.

    The caller may drop messages, and passes the others to `read_frame`, on one thread at a time. Call the
    other methods on the executor's thread. The threads share only a deque, whose operations are atomic.

    Attributes:
        subscription: The subscription with the current message type.
    """

    def __init__(self, node: Node, topic: str, callback: Callable[[bytes], None]) -> None:
        self._node, self._topic, self._callback = node, topic, callback
        self._video_packets: deque[ImageMessage] = deque(maxlen=_MAX_QUEUED_PACKETS)
        self._video_decoder = VideoMessageDecoder()
        # The name gives the type until a publisher exists.
        self._create_subscription(
            COMPRESSED_IMAGE if is_compressed(graph.resolve_topic_name(node, topic)) else IMAGE
        )

    def match_publishers(self) -> None:
        """Adapt the message type and the QoS to the publishers. Call this periodically."""
        type_names = graph.find_readable_types(self._node, self._topic)
        if type_names and self._type_name not in type_names:
            self.subscription.close()  # first: DDS allows a process only one type per topic
            self._create_subscription(min(type_names))
        self.subscription.match_publishers()

    def read_frame(self, serialized: bytes) -> ImageMessage | None:
        """Deserialize the message `serialized`, or raise `FrameError`.

        For a video packet, decode every queued packet, and return the newest frame. Return None if the
        packets complete no frame.
        """
        message = deserialize_camera_message(serialized, self._type_name)
        if not is_video_packet(message):
            return message
        newest_frames: deque[ImageMessage] = deque(maxlen=1)
        for _ in range(len(self._video_packets)):
            newest_frames += self._video_decoder.decode_message(self._video_packets.popleft())
        return newest_frames[0] if newest_frames else None

    def _create_subscription(self, type_name: str) -> None:
        self._type_name = type_name
        self.subscription = MatchedSubscription(
            self._node,
            graph.import_message_class(type_name),
            self._topic,
            self._callback if type_name == IMAGE else self._on_compressed_message,
            depth=1 if type_name == IMAGE else _COMPRESSED_HISTORY_DEPTH,
        )

    def _on_compressed_message(self, serialized: bytes) -> None:
        with suppress(FrameError):  # `read_frame` reports it
            if is_video_packet(message := deserialize_camera_message(serialized, self._type_name)):
                self._video_packets.append(message)
        self._callback(serialized)
