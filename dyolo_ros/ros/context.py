"""Initialisation and shutdown of rclpy in this process."""

import importlib
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from dyolo_ros.errors import DyoloError, InputError

_REQUIRED_MODULES = (
    "rclpy",
    "sensor_msgs.msg",
    "diagnostic_msgs.msg",
    "visualization_msgs.msg",
    "vision_msgs.msg",
    "tf2_msgs.msg",
)


def require_ros() -> None:
    """Check that rclpy and the node's message types can be imported.

    Raises:
        DyoloError: An import failed. The message names the package to install.
    """
    for module_name in _REQUIRED_MODULES:
        try:
            importlib.import_module(module_name)
        except ImportError as error:
            package_name = module_name.removesuffix(".msg").replace("_", "-")
            raise DyoloError(
                f"cannot import {module_name} ({str(error).splitlines()[0]}): "
                "source your ROS 2 installation, and if it lacks the package, run: "
                f"sudo apt install ros-$ROS_DISTRO-{package_name}"
            ) from error


@contextmanager
def open_ros_context(arguments: Sequence[str] = ()) -> Iterator[None]:
    """Initialise rclpy without its signal handlers, and shut it down on exit.

    Args:
        arguments: Command-line arguments of the form `--ros-args ...`.

    Raises:
        InputError: An argument is invalid, or rclpy failed to initialise.
    """
    import rclpy
    from rclpy.impl.implementation_singleton import rclpy_implementation
    from rclpy.signals import SignalHandlerOptions
    from rclpy.utilities import remove_ros_args

    command_line = ["dyolo", *arguments]
    try:
        if non_ros_arguments := remove_ros_args(command_line)[1:]:
            raise InputError(
                f"unknown argument {non_ros_arguments[0]}: set parameters with --ros-args -p NAME:=VALUE"
            )
        rclpy.init(args=command_line, signal_handler_options=SignalHandlerOptions.NO)
    except rclpy_implementation.UnknownROSArgsError as error:
        raise InputError(f"unknown ROS arguments: {error}") from error
    except RuntimeError as error:
        reason = re.sub(r", at \S+:\d+", "", " ".join(str(error).split()))  # strip rcl's source locations
        raise InputError(f"cannot initialise ROS: {reason}") from error
    try:
        yield
    finally:
        rclpy.try_shutdown()
