"""A lifecycle manager that unloads and reloads the node's model."""

from collections.abc import Callable
from typing import Any

import rclpy
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rclpy.node import Node

from dyolo_ros.errors import DyoloError
from dyolo_ros.messages.topics import NODE_NAME

_TRANSITION_TIMEOUT_SECONDS = 60.0


class LifecycleClient:
    """Requests the transitions of the node under test through `node`, and counts the completed cycles."""

    def __init__(self, node: Node) -> None:
        self.cycle_count = 0
        self._node = node
        self._client: Any = node.create_client(ChangeState, f"/{NODE_NAME}/change_state")

    def run_cycle(self, on_deactivated: Callable[[], None]) -> None:
        """Go from active to unconfigured and back. Raise `DyoloError` if a transition fails."""
        self._change_state("deactivate")
        on_deactivated()
        for label in ("cleanup", "configure", "activate"):
            self._change_state(label)
        self.cycle_count += 1

    def _change_state(self, label: str) -> None:
        future = self._client.call_async(ChangeState.Request(transition=Transition(label=label)))
        rclpy.spin_until_future_complete(self._node, future, timeout_sec=_TRANSITION_TIMEOUT_SECONDS)
        if not ((response := future.result()) and response.success):
            raise DyoloError(f"the {label} transition failed or timed out in cycle {self.cycle_count + 1}")
