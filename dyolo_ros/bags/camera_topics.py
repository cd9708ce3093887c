"""Selection of a bag's camera topics."""

import logging
from collections.abc import Sequence

import numpy as np

from dyolo_ros.bags import typestore
from dyolo_ros.bags.reader import BagReader
from dyolo_ros.bags.storage.records import BagMessage
from dyolo_ros.errors import FrameError, InputError
from dyolo_ros.messages.deserialization import (
    CAMERA_MESSAGE_TYPES,
    CompressedImage,
    RawImage,
    deserialize_camera_message,
)
from dyolo_ros.messages.topics import OUTPUT_IMAGE_SUFFIXES, TRANSPORT_SUFFIXES, remove_transport_suffix

_DEPTH_ENCODINGS = ("16uc1", "32fc1", "64fc1")
_FRAME_RATE_SAMPLE_COUNT = 16
_DEFAULT_FRAME_RATE = 10.0

logger = logging.getLogger(__name__)


def deserialize_bag_image(message: BagMessage) -> RawImage | CompressedImage:
    """Deserialize a camera's `message` of ROS 1 or ROS 2, or raise `FrameError`."""
    is_ros1 = message.topic.encoding == "ros1"
    serialized = message.data if is_ros1 else typestore.convert_to_cdr(message)
    return deserialize_camera_message(serialized, message.topic.type, ros1=is_ros1)


def find_camera_topics(bag: BagReader, requested_topics: Sequence[str] = ()) -> list[str]:
    """Return the image topics to process.

    Args:
        bag: The bag to search.
        requested_topics: The values of `--camera`. If empty, all image topics are selected except depth
            images, the node's own outputs and duplicates of another topic.

    Raises:
        InputError: A requested topic is absent, or no topic is selected.
    """
    image_topics = bag.get_topic_names(*CAMERA_MESSAGE_TYPES)
    if not image_topics:
        all_topics = ", ".join(sorted({topic.name for topic in bag.message_counts}))
        raise InputError(f"{bag.path}: expected an image or video topic, got only {all_topics}")
    if requested_topics:
        return [resolve_topic_name(bag, name, image_topics, "image") for name in requested_topics]
    exclusion_reasons = {name: _get_exclusion_reason(bag, name) for name in image_topics}
    for name, reason in exclusion_reasons.items():
        if reason:
            logger.info("excluding %s, which %s; --camera includes it", name, reason)
    if all(exclusion_reasons.values()):
        raise InputError(f"{bag.path}: every image topic is excluded: select one with --camera")
    return [name for name in image_topics if not exclusion_reasons[name]]


def resolve_topic_name(bag: BagReader, name: str, available_topics: Sequence[str], type_label: str) -> str:
    """Return the entry of `available_topics` that equals `name`, ignoring leading slashes.

    Raises:
        InputError: No entry matches. The message names the expected message type as `type_label`.
    """
    for topic in available_topics:
        if topic.lstrip("/") == name.lstrip("/"):
            return topic
    raise InputError(
        f"{bag.path}: no {type_label} messages on {name}; "
        f"available {type_label} topics: {', '.join(available_topics) or 'none'}"
    )


def estimate_frame_rate(bag: BagReader, image_topic: str) -> float:
    """Estimate the frames per second of `image_topic` from the log times of its first messages."""
    messages = bag.read_first_messages(image_topic, _FRAME_RATE_SAMPLE_COUNT)
    intervals_ns = np.diff([message.log_time_ns for message in messages])
    period_seconds = float(np.median(intervals_ns)) / 1e9 if len(intervals_ns) else 0
    return round(1 / period_seconds, 2) if 1e-3 <= period_seconds <= 10 else _DEFAULT_FRAME_RATE


def _get_exclusion_reason(bag: BagReader, image_topic: str) -> str:
    """Return why `image_topic` is not selected by default, or an empty string if it is."""
    raw_topic = remove_transport_suffix(image_topic)
    if raw_topic.endswith(OUTPUT_IMAGE_SUFFIXES):
        return "is the node's own output"
    preferred_topic = max(
        (raw_topic + suffix for suffix in ("", *TRANSPORT_SUFFIXES)), key=bag.get_message_count
    )
    if preferred_topic != image_topic:
        return f"duplicates {preferred_topic}"
    try:
        image = next(map(deserialize_bag_image, bag.read_first_messages(image_topic, 1)), None)
    except FrameError:
        return ""  # the error is reported when the frame is processed
    encoding = image and (image.encoding if isinstance(image, RawImage) else image.format)
    return "contains depth images" if encoding and encoding.lower().startswith(_DEPTH_ENCODINGS) else ""
