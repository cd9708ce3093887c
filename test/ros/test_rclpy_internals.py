"""The private rclpy attributes that the node uses exist and behave as expected in the installed release."""

import pytest
from rclpy.exceptions import InvalidHandle
from rclpy.lifecycle import LifecycleNode
from support.ros_process import build_ros_arguments

from dyolo_ros.ros.rclpy_internals import destroy_state_machine, get_parameter_overrides


@pytest.fixture
def lifecycle_node(ros_context):
    arguments = build_ros_arguments(min_score=0.5, cameras="[/a, /b]")
    node = LifecycleNode("internals", context=ros_context, cli_args=arguments)
    yield node
    node.destroy_node()
    destroy_state_machine(node)


def test_parameter_overrides_include_undeclared_parameters(lifecycle_node):
    assert get_parameter_overrides(lifecycle_node) == {"min_score": 0.5, "cameras": ["/a", "/b"]}


def test_destroy_state_machine_invalidates_its_handle(lifecycle_node):
    with lifecycle_node._state_machine:
        pass
    destroy_state_machine(lifecycle_node)
    with pytest.raises(InvalidHandle), lifecycle_node._state_machine:
        pass
