"""Runs a node in a subprocess, on a DDS domain that is restricted to the loopback interface."""

import random
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from dyolo_ros.errors import DyoloError
from dyolo_ros.resources import get_data_directory
from dyolo_ros.ros.transport.middleware import get_distribution, get_fast_dds_profile_variable

Command = Sequence[str | Path]

_STOP_TIMEOUT_SECONDS = 30


def create_loopback_environment() -> dict[str, str]:
    """Return environment variables that restrict DDS to loopback, on a random non-default domain."""
    profile_path = get_data_directory("config") / "large_images_localhost.xml"
    return {
        "ROS_DOMAIN_ID": str(random.randint(1, 101)),  # higher ids map to ephemeral ports
        **({"ROS_LOCALHOST_ONLY": "1"} if get_distribution() == "humble" else {}),  # deprecated later
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
        get_fast_dds_profile_variable(): str(profile_path),
    }


def build_node_command(ros_arguments: Sequence[str]) -> Command:
    """Return the command `dyolo node --ros-args <ros_arguments>` for the current Python environment."""
    return [Path(sys.executable).with_name("dyolo"), "node", "--ros-args", *ros_arguments]


class NodeProcess:
    """A subprocess that runs a ROS node.

    Args:
        command: The executable and its arguments.
        log_path: The file that receives stdout and stderr.
        working_directory: The subprocess's working directory. By default it is inherited.
        environment: The subprocess's complete environment. By default it is inherited.
    """

    def __init__(
        self,
        command: Command,
        log_path: Path,
        *,
        working_directory: Path | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self._log_path = log_path
        with log_path.open("w") as log_file:
            self._process = subprocess.Popen(
                command, cwd=working_directory, env=environment, stdout=log_file, stderr=subprocess.STDOUT
            )
        self.pid = self._process.pid

    def create_error(self, description: str) -> DyoloError:
        """Return an error with the message "the node <description>", followed by the last line of the log."""
        last_line = "".join(self._log_path.read_text().splitlines()[-1:])
        return DyoloError(f"the node {description}. Last line of {self._log_path}: {last_line}")

    def check_running(self) -> None:
        """Raise `DyoloError` if the process has exited."""
        if (exit_code := self._process.poll()) is not None:
            raise self.create_error(f"exited with code {exit_code}")

    def stop_process(self) -> int:
        """Send SIGINT, and SIGKILL after `_STOP_TIMEOUT_SECONDS`. Return the exit code."""
        self._process.send_signal(signal.SIGINT)
        try:
            return self._process.wait(_STOP_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            self._process.kill()
            return self._process.wait()


@contextmanager
def run_node(ros_arguments: Sequence[str], log_path: Path) -> Iterator[NodeProcess]:
    """Run `dyolo node --ros-args <ros_arguments>` for the duration of the `with` block.

    Raises:
        DyoloError: If the node's exit code after SIGINT is not 0.
    """
    node_process = NodeProcess(build_node_command(ros_arguments), log_path)
    try:
        yield node_process
    finally:
        exit_code = node_process.stop_process()
    if exit_code:
        raise node_process.create_error(f"exited with code {exit_code} after SIGINT, expected 0")
