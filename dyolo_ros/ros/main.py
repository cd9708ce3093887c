"""The entry point of the node's process: start-up, signal handling and shutdown."""

import os
import sys
from collections.abc import Sequence

from dyolo_ros.errors import DyoloError
from dyolo_ros.ros.cameras.worker import StopTimeoutError
from dyolo_ros.ros.context import open_ros_context, require_ros
from dyolo_ros.ros.malloc_tuning import tune_malloc
from dyolo_ros.ros.shutdown import StopSignalHandler


def main() -> None:
    """Run the node for `ros2 run dyolo_ros perception_node`, and print a start-up error as one line."""
    try:
        run_node(sys.argv[1:])
    except (DyoloError, OSError) as error:
        sys.exit(f"error: {error}")
    except ModuleNotFoundError as error:
        sys.exit(
            f"error: {sys.executable} cannot import {error.name}: build with the venv's `python -m colcon`"
        )


def run_node(arguments: Sequence[str]) -> None:
    """Run the node until SIGINT or SIGTERM. If a thread is then blocked, end the process with exit code 1.

    Args:
        arguments: Command-line arguments of the form `--ros-args ...`.

    Raises:
        DyoloError: The node failed to start.
    """
    signal_handler = StopSignalHandler()
    require_ros()
    from dyolo_ros.ros.node import PerceptionNode

    tune_malloc()
    with open_ros_context(arguments):
        node = PerceptionNode()
        try:
            signal_handler.raises_interrupt = True  # building a TensorRT engine takes minutes
            if node.settings.autostart and not signal_handler.is_stop_requested:
                node.configure_and_activate()
            signal_handler.raises_interrupt = False
            node.spin_until(lambda: signal_handler.is_stop_requested)
        except KeyboardInterrupt:
            pass
        finally:
            signal_handler.begin_shutdown()
            try:
                node.close()
            except StopTimeoutError as error:
                print(f"error: {error}", file=sys.stderr, flush=True)
                os._exit(1)  # finalizers would wait for the blocked thread, or free what it uses
