"""The `dyolo node` subcommand."""

from typing import Annotated

import typer

CONTEXT_SETTINGS = {"ignore_unknown_options": True}  # passes the ROS arguments through unparsed


def start_node(
    ros_args: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[--ros-args ...]", help="For example: --ros-args -p cameras:=/front/image_raw"
        ),
    ] = None,
) -> None:
    """Run the ROS 2 node, as `ros2 run dyolo_ros perception_node` does."""
    from dyolo_ros.ros.main import run_node

    run_node(ros_args or [])
