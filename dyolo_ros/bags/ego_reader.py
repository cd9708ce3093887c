"""The TF and odometry messages of a bag."""

import logging
from collections.abc import Iterable
from typing import Any

from dyolo_ros.bags import typestore
from dyolo_ros.bags.camera_topics import resolve_topic_name
from dyolo_ros.bags.reader import BagReader
from dyolo_ros.bags.storage.records import BagMessage
from dyolo_ros.errors import FrameError
from dyolo_ros.messages.camera_info import MountCache
from dyolo_ros.messages.ego.state import EgoStateSource

_ODOMETRY = "nav_msgs/msg/Odometry"

logger = logging.getLogger(__name__)


class BagEgoReader:
    """Adds all of /tf_static to `mount_cache`, and feeds `ego_source` from the messages on `topic_names`.

    Raises:
        InputError: `odometry_topic` is not empty, and `bag` has no odometry on it.
    """

    def __init__(
        self, bag: BagReader, mount_cache: MountCache, *, target_frame: str, odometry_topic: str
    ) -> None:
        for name in _find_transform_topics(bag, "tf_static"):
            for message in bag.read_first_messages(name, bag.get_message_count(name)):
                mount_cache.add_transforms(_read_transforms(message))
        self.topic_names = set(_find_transform_topics(bag, "tf") if target_frame else ())
        if odometry_topic:
            odometry_topic = resolve_topic_name(
                bag, odometry_topic, bag.get_topic_names(_ODOMETRY), "Odometry"
            )
            self.topic_names.add(odometry_topic)
        self.ego_source = EgoStateSource(
            mount_cache, target_frame=target_frame, odometry_topic=odometry_topic
        )

    def process_message(self, message: BagMessage) -> None:
        """Store `message`, which must be on one of `topic_names`."""
        if message.topic.name == self.ego_source.odometry_topic:
            self.ego_source.add_odometry(message.data, ros1=message.topic.encoding == "ros1")
        elif self.ego_source.needs_dynamic_transforms:
            self.ego_source.transform_tree.add_dynamic_transforms(_read_transforms(message))


def _find_transform_topics(bag: BagReader, base_name: str) -> list[str]:
    return [
        name for name in bag.get_topic_names(typestore.TRANSFORMS) if name.rpartition("/")[2] == base_name
    ]


def _read_transforms(message: BagMessage) -> Iterable[Any]:
    """Return the transforms in `message`. If it is malformed, log a warning and return none."""
    try:
        return list(typestore.deserialize_message(message).transforms)
    except FrameError as error:
        logger.warning("%s: %s", message.topic.name, error)
        return []
