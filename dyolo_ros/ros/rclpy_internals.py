"""The two private rclpy attributes that the node uses. Humble and Jazzy have no public equivalent.

test/ros/test_rclpy_internals.py calls both, so it fails if a release of rclpy changes them.
"""

from typing import Any

from rclpy.lifecycle import LifecycleNode
from rclpy.node import Node


def get_parameter_overrides(node: Node) -> dict[str, Any]:
    """Return the parameter values from the command line and parameter files, including undeclared ones.

    The public option `automatically_declare_parameters_from_overrides` fails on an empty list.
    """
    return {name: parameter.value for name, parameter in node._parameter_overrides.items()}


def destroy_state_machine(node: LifecycleNode) -> None:
    """Destroy the lifecycle state machine of `node`, which `destroy_node` leaves to the garbage collector.

    The state machine holds a reference to the DDS participant, whose threads would otherwise still run
    during process exit.
    """
    node._state_machine.destroy_when_not_in_use()
