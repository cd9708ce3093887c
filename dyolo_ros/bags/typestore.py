"""Message definitions, and deserialization of ROS 1 and ROS 2 messages."""

import struct
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, TypesysError, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from dyolo_ros.bags.storage.records import BagMessage, Topic
from dyolo_ros.errors import FrameError
from dyolo_ros.messages import deserialization

IMAGE, COMPRESSED_IMAGE = deserialization.IMAGE, deserialization.COMPRESSED_IMAGE
CAMERA_INFO = "sensor_msgs/msg/CameraInfo"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
DETECTIONS = "vision_msgs/msg/Detection2DArray"
LABEL_INFO = "vision_msgs/msg/LabelInfo"
MARKERS = "visualization_msgs/msg/MarkerArray"
FLOAT32 = "std_msgs/msg/Float32"

_UNSET_TYPE_HASH = "RIHS00_" + "0" * 64
_DESERIALIZATION_ERRORS = (SerdeError, struct.error, ValueError, LookupError, AssertionError)


@cache
def load_typestore(distribution: Stores = Stores.ROS2_HUMBLE) -> Typestore:
    """Return the message types of `distribution`, with those of vision_msgs 4 and foxglove_msgs added."""
    type_store = get_typestore(distribution)
    for package in (files("dyolo_ros.messages") / "definitions").iterdir():
        for file in package.iterdir():
            message_type = f"{package.name}/msg/{file.name.removesuffix('.msg')}"
            type_store.register(get_types_from_msg(file.read_text(encoding="utf-8"), message_type))
    return type_store


def get_definition_and_hash(topic: Topic) -> tuple[str, str]:
    """Return the message definition and type hash of `topic`, generated if absent, as in Humble's bags."""
    if topic.type_hash and (topic.definition or topic.encoding == "ros1"):
        return topic.definition, topic.type_hash
    if topic.encoding == "ros1":
        return load_typestore(Stores.ROS1_NOETIC).generate_msgdef(topic.type)
    with suppress(TypesysError, KeyError):
        type_store = load_typestore()
        if topic.definition:
            type_store = get_typestore(Stores.EMPTY)
            type_store.register(get_types_from_msg(topic.definition, topic.type))
        definition = topic.definition or type_store.generate_msgdef(topic.type, ros_version=2)[0]
        return definition, type_store.hash_rihs01(topic.type)
    return topic.definition, topic.type_hash or _UNSET_TYPE_HASH


def convert_to_cdr(message: BagMessage) -> bytes | memoryview:
    """Return the data of `message` as CDR. Raise `FrameError` if it cannot be converted."""
    topic = message.topic
    if topic.encoding == "cdr":
        return message.data
    if topic.encoding != "ros1":
        raise FrameError(f"expected the serialization format 'cdr' or 'ros1', got {topic.encoding!r}")
    try:
        return load_typestore().ros1_to_cdr(message.data, topic.type)
    except _DESERIALIZATION_ERRORS as error:
        raise FrameError(f"the message is not a valid {topic.type}") from error


def deserialize_message(message: BagMessage) -> Any:
    """Return an object with the fields of `message`. Raise `FrameError` if its data is malformed."""
    serialized = convert_to_cdr(message)
    try:
        return load_typestore().deserialize_cdr(serialized, message.topic.type)
    except _DESERIALIZATION_ERRORS as error:
        raise FrameError(f"the message is not a valid {message.topic.type}") from error
