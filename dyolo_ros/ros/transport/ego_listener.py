"""The odometry and /tf subscriptions, which exist only where the parameters need them."""

from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from tf2_msgs.msg import TFMessage

from dyolo_ros.messages.ego.state import EgoStateSource
from dyolo_ros.ros.transport.subscription import Qos

_CHECK_PERIOD_SECONDS = 0.5
_QOS_PROFILE = Qos(reliable=False).to_profile(depth=100)  # compatible with every publisher


class EgoListener:
    """Feeds `ego_source`, until `close`.

    /tf can carry hundreds of messages a second, so it is read only while the static transforms do not
    connect every camera to the target frame.
    """

    def __init__(self, node: Node, ego_source: EgoStateSource) -> None:
        self._node, self._ego_source = node, ego_source
        self._odometry_subscription = self._timer = None
        self._tf_subscription: Any = None
        if ego_source.odometry_topic:
            from nav_msgs.msg import Odometry  # imported here, to keep it out of the default start-up

            self._odometry_subscription = node.create_subscription(
                Odometry, ego_source.odometry_topic, self._on_odometry, _QOS_PROFILE, raw=True
            )
        if ego_source.target_frame:
            self._update_tf_subscription()
            self._timer = node.create_timer(
                _CHECK_PERIOD_SECONDS,
                self._update_tf_subscription,
                clock=Clock(clock_type=ClockType.STEADY_TIME),
            )

    def close(self) -> None:
        if self._timer:
            self._node.destroy_timer(self._timer)
        for subscription in filter(None, (self._odometry_subscription, self._tf_subscription)):
            self._node.destroy_subscription(subscription)

    def _update_tf_subscription(self) -> None:
        is_needed = self._ego_source.needs_dynamic_transforms
        if is_needed and not self._tf_subscription:
            self._tf_subscription = self._node.create_subscription(
                TFMessage, "/tf", self._on_tf, _QOS_PROFILE
            )
        elif self._tf_subscription and not is_needed:
            self._node.destroy_subscription(self._tf_subscription)
            self._tf_subscription = None

    def _on_odometry(self, serialized: bytes) -> None:
        self._ego_source.add_odometry(serialized)

    def _on_tf(self, message: Any) -> None:
        self._ego_source.transform_tree.add_dynamic_transforms(message.transforms)
