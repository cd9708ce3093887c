"""Generates the input bags of the benchmarks that run without ROS."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.common.frames import Encoding, serialize_frames
from dyolo_ros.bags import typestore
from dyolo_ros.bags.storage.records import StorageFormat
from dyolo_ros.bags.writer import open_bag_writer
from dyolo_ros.imaging.image import Image
from dyolo_ros.messages.deserialization import Time

FRAME_RATE = 25  # Hz
_FRAME_PERIOD_NS = 10**9 // FRAME_RATE


def compute_frame_stamp(frame_index: int) -> Time:
    """Return the stamp of the frame at `frame_index` in a sequence at `FRAME_RATE`."""
    return Time(*divmod((frame_index + 1) * _FRAME_PERIOD_NS, 10**9))


def write_bag(
    path: Path, storage: StorageFormat, frames: Sequence[Image], encoding: Encoding, frame_count: int
) -> None:
    """Write a bag of `frame_count` image messages to `path`, repeating `frames` cyclically."""
    serialized_frames = serialize_frames(frames, encoding)
    messages = (
        serialized_frames.get_stamped_message(index, compute_frame_stamp(index))
        for index in range(frame_count)
    )
    write_messages(path, storage, messages, is_compressed=serialized_frames.is_compressed)


def write_messages(
    path: Path, storage: StorageFormat, messages: Iterable[bytes], *, is_compressed: bool
) -> None:
    """Write a bag of serialized Image `messages` to `path`, or of CompressedImage if `is_compressed`."""
    topic, message_type = (
        ("/camera/compressed", typestore.COMPRESSED_IMAGE) if is_compressed else ("/camera", typestore.IMAGE)
    )
    with open_bag_writer(path, storage, {}) as writer:
        for index, message in enumerate(messages):
            writer.write_message(topic, message_type, (index + 1) * _FRAME_PERIOD_NS, message)
