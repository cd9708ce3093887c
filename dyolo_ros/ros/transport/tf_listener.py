"""The /tf_static subscription that provides the cameras' mounts."""

import logging

from rclpy.node import Node
from tf2_msgs.msg import TFMessage

from dyolo_ros.messages.camera_info import MountCache
from dyolo_ros.ros.transport.subscription import Qos

logger = logging.getLogger(__name__)


def subscribe_to_static_transforms(node: Node, ground_frame: str) -> MountCache:
    """Subscribe `node` to /tf_static, and return the cache of mounts relative to `ground_frame`."""
    mount_cache = MountCache(ground_frame, on_unconnected=logger.warning)
    qos_profile = Qos(reliable=True, transient_local=True).to_profile(depth=100)
    node.create_subscription(
        TFMessage, "/tf_static", lambda message: mount_cache.add_transforms(message.transforms), qos_profile
    )
    return mount_cache
