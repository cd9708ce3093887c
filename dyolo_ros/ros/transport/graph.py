"""Queries of the ROS graph about image topics."""

from functools import cache
from importlib import import_module
from typing import Any

from rclpy.node import Node

from dyolo_ros.errors import InputError
from dyolo_ros.messages.deserialization import CAMERA_MESSAGE_TYPES, COMPRESSED_VIDEO
from dyolo_ros.messages.topics import OUTPUT_IMAGE_SUFFIXES
from dyolo_ros.ros.transport.middleware import get_message_loss_hint
from dyolo_ros.ros.transport.subscription import Qos

NO_IMAGE_TOPICS_MESSAGE = "nothing publishes any image topic. Start the camera, and check ROS_DOMAIN_ID"
_EXCLUDED_TOPIC_SUFFIXES = tuple(f"/{name}" for name in (*OUTPUT_IMAGE_SUFFIXES, "compressedDepth", "zstd"))


def resolve_topic_name(node: Node, topic: str, *, apply_remapping: bool = True) -> str:
    """Return the fully qualified name of `topic`. Raise InputError if it is invalid."""
    try:
        return str(node.resolve_topic_name(topic, only_expand=not apply_remapping))
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"invalid topic name {topic!r}: expected letters, digits and underscores between slashes"
        ) from error


@cache
def import_message_class(type_name: str) -> Any:
    """Return the class of `type_name`, as in sensor_msgs/msg/Image, or None if it is not installed."""
    module_path, _, class_name = type_name.rpartition("/")
    try:
        return getattr(import_module(module_path.replace("/", ".")), class_name, None)
    except ImportError:
        return None


def find_readable_types(node: Node, topic: str) -> set[str]:
    """Return the installed camera message types that the publishers of `topic` use."""
    type_names = {publisher.topic_type for publisher in node.get_publishers_info_by_topic(topic)}
    return set(filter(import_message_class, type_names.intersection(CAMERA_MESSAGE_TYPES)))


def find_image_topics(node: Node) -> dict[str, str]:
    """Map each usable image topic that has a publisher to a description of its publishers' QoS."""
    qos_descriptions = {
        topic: _describe_publisher_qos(node, topic)
        for topic, type_names in sorted(node.get_topic_names_and_types())
        if set(type_names).intersection(CAMERA_MESSAGE_TYPES) and not topic.endswith(_EXCLUDED_TOPIC_SUFFIXES)
    }
    return {topic: description for topic, description in qos_descriptions.items() if description}


def diagnose_missing_frames(node: Node, topic: str) -> str:
    """Return the probable reason why no frames arrive on `topic`, with the fix."""
    publishers = node.get_publishers_info_by_topic(topic)
    if not publishers:
        topic_list = ", ".join(f"{name} ({qos})" for name, qos in find_image_topics(node).items())
        if topic_list:
            return f"nothing publishes this topic. Set `cameras` to one of these image topics: {topic_list}"
        return NO_IMAGE_TOPICS_MESSAGE
    if not find_readable_types(node, topic):
        type_name = publishers[0].topic_type
        if type_name == COMPRESSED_VIDEO:
            return f"the topic type is {type_name}: run `apt install ros-$ROS_DISTRO-foxglove-msgs`"
        return f"the topic type is {type_name}, expected one of {', '.join(CAMERA_MESSAGE_TYPES)}"
    qos = Qos.from_endpoint_info(publishers[0])
    return f"the publisher ({qos}) has stopped, or its frames are lost. {get_message_loss_hint()}"


def _describe_publisher_qos(node: Node, topic: str) -> str:
    publishers = node.get_publishers_info_by_topic(topic)
    return " and ".join(sorted({str(Qos.from_endpoint_info(publisher)) for publisher in publishers}))
