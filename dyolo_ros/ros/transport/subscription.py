"""A subscription that adapts its QoS to the topic's publishers."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks  # its defining module differs between releases

from dyolo_ros.ros.transport import middleware
from dyolo_ros.ros.transport.sequence_gaps import SequenceGapCounter


class Qos(NamedTuple):
    """The reliability and durability policies of a publisher or subscription."""

    reliable: bool
    transient_local: bool = False

    @classmethod
    def from_endpoint_info(cls, endpoint_info: Any) -> "Qos":
        """Return the QoS to request from the publisher that the TopicEndpointInfo describes."""
        offered_profile = endpoint_info.qos_profile
        reliable = offered_profile.reliability == ReliabilityPolicy.RELIABLE
        return cls(reliable, reliable and offered_profile.durability == DurabilityPolicy.TRANSIENT_LOCAL)

    def to_profile(self, depth: int = 1) -> QoSProfile:
        """Return the rclpy profile with these policies and a history of `depth` messages."""
        durability = DurabilityPolicy.TRANSIENT_LOCAL if self.transient_local else DurabilityPolicy.VOLATILE
        reliability = ReliabilityPolicy.RELIABLE if self.reliable else ReliabilityPolicy.BEST_EFFORT
        return QoSProfile(depth=depth, reliability=reliability, durability=durability)

    def __str__(self) -> str:
        return ("reliable" if self.reliable else "best effort") + ", transient local" * self.transient_local


_RELIABLE, _BEST_EFFORT = Qos(reliable=True), Qos(reliable=False)


class MatchedSubscription:
    """Passes each serialized message to `callback` once, through one subscription per required QoS.

    A best-effort subscription loses large images, and a reliable one is incompatible with a best-effort
    publisher. To receive the first message of any new publisher, a reliable subscription always exists,
    and a best-effort one also exists while there is no publisher. A redundant subscription is destroyed
    when one with the publishers' QoS delivers a message. If the middleware matches any QoS, every
    subscription would receive every message, so only one is kept.

    Call `match_publishers` periodically, on the executor's thread.
    """

    def __init__(
        self, node: Node, message_type: Any, topic: str, callback: Callable[[bytes], None], *, depth: int = 1
    ) -> None:
        self._depth = depth  # of the history
        self.lost_count = 0  # messages that the middleware reports as sent but not received
        self._node, self._message_type, self._topic, self._callback = node, message_type, topic, callback
        self._subscriptions: dict[Qos, Any] = {}
        self._offered_qos: set[Qos] = set()
        self._matching_qos: set[Qos] = set()  # of the subscriptions that the current publishers need
        self._matches_any_qos = middleware.matches_any_qos()
        # Per recent message: its fingerprint, and the subscriptions that delivered it.
        self._recent_deliveries: deque[tuple[bytes, set[Qos]]] = deque(maxlen=16)
        self.match_publishers()

    @property
    def qos_description(self) -> str:
        """The QoS that the publishers offer, as text."""
        return " and ".join(map(str, sorted(self._offered_qos))) or "no publisher"

    def match_publishers(self) -> None:
        """Query the publishers' QoS, and create the subscriptions that are missing."""
        publishers = self._node.get_publishers_info_by_topic(self._topic)
        self._offered_qos = {Qos.from_endpoint_info(publisher) for publisher in publishers}
        self._matching_qos = (
            {max({_RELIABLE, *self._offered_qos})} if self._matches_any_qos else self._offered_qos
        )
        if self._matching_qos == {_BEST_EFFORT}:  # no reliable duplicates are in transit
            self._recent_deliveries.clear()
        missing_qos = self._get_required_qos() - self._subscriptions.keys()
        for qos in sorted(missing_qos, reverse=True):  # publishers must discover the reliable one first
            self._subscriptions[qos] = self._create_subscription(qos)

    def close(self) -> None:
        self._destroy_subscriptions(set(self._subscriptions))

    def _create_subscription(self, qos: Qos) -> Any:
        """Subscribe with `qos`, and count lost messages from the middleware's event or else from gaps."""
        gap_counter = SequenceGapCounter()

        def on_message_with_info(serialized: bytes, message_info: Any) -> None:
            self._count_lost_messages(qos, gap_counter.count_skipped_messages(message_info))
            self._on_message(qos, serialized)

        def on_message_lost(event: Any) -> None:
            self._count_lost_messages(qos, event.total_count_change)

        uses_event = middleware.reports_lost_images()
        return self._node.create_subscription(
            self._message_type,
            self._topic,
            partial(self._on_message, qos) if uses_event else on_message_with_info,
            qos.to_profile(self._depth),
            event_callbacks=SubscriptionEventCallbacks(
                message_lost=on_message_lost if uses_event else None, use_default_callbacks=False
            ),
            raw=True,
        )

    def _get_required_qos(self) -> set[Qos]:
        has_reliable_publisher = any(qos.reliable for qos in self._matching_qos)
        return self._matching_qos if has_reliable_publisher else {_RELIABLE, _BEST_EFFORT}

    def _on_message(self, qos: Qos, serialized: bytes) -> None:
        if qos not in self._matching_qos:
            self.match_publishers()
        if qos.reliable and self._matching_qos == {_BEST_EFFORT}:  # some middlewares match incompatible QoS
            return
        if not self._is_duplicate(qos, serialized):
            self._callback(serialized)
        if qos in self._matching_qos:
            self._destroy_subscriptions(self._subscriptions.keys() - self._get_required_qos())

    def _is_duplicate(self, qos: Qos, serialized: bytes) -> bool:
        """Record the delivery, and return whether a subscription with another QoS delivered it earlier."""
        fingerprint = serialized[:64] + serialized[:: len(serialized) // 256 + 1]
        for recent_fingerprint, delivering_qos in self._recent_deliveries:
            if recent_fingerprint == fingerprint and qos not in delivering_qos:
                delivering_qos.add(qos)
                return True
        if len(self._subscriptions) > 1:
            self._recent_deliveries.append((fingerprint, {qos}))
        else:  # all duplicates of messages from destroyed subscriptions have arrived
            self._recent_deliveries.clear()
        return False

    def _count_lost_messages(self, qos: Qos, message_count: int) -> None:
        # Ignore a redundant subscription: the primary one receives the messages that it loses.
        if qos == max(self._matching_qos, default=None):
            self.lost_count += message_count

    def _destroy_subscriptions(self, obsolete_qos: set[Qos]) -> None:
        for qos in obsolete_qos:
            self._node.destroy_subscription(self._subscriptions.pop(qos))
