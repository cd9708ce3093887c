"""Helpers that run the node, or another ROS program, in a subprocess."""

import os
import signal
import subprocess
import sys
from pathlib import Path

from demo.node import create_loopback_environment

DYOLO_COMMAND = [sys.executable, "-c", "from dyolo_ros.commands.main import main; main()"]
FAULTY_NODE_COMMAND = [sys.executable, str(Path(__file__).with_name("faulty_node.py"))]
TIMEOUT_SECONDS = 60


def create_ros_environment():
    """Return environment variables that restrict DDS to loopback and keep Fast DDS's default buffer sizes."""
    return {name: value for name, value in create_loopback_environment().items() if "PROFILES" not in name}


def build_ros_arguments(*extra_arguments, **parameters):
    """Return `--ros-args`, then `extra_arguments`, then `-p NAME:=VALUE` for each of `parameters`."""
    arguments = ["--ros-args", *extra_arguments]
    for name, value in parameters.items():
        arguments += ["-p", f"{name}:={value}"]
    return arguments


class LoggedProcess:
    """A context manager for a subprocess whose stdout and stderr are written to `log_path`."""

    def __init__(self, command, log_path, **environment):
        self._log_path = log_path
        with log_path.open("wb") as log_file:
            self.popen = subprocess.Popen(
                list(map(str, command)), stdout=log_file, stderr=log_file, env={**os.environ, **environment}
            )

    def read_log(self):
        return self._log_path.read_text()

    def stop(self, signal_number=signal.SIGINT):
        """Send `signal_number`, wait for the process to exit, and return its exit code."""
        self.popen.send_signal(signal_number)
        return self.popen.wait(TIMEOUT_SECONDS)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        try:
            self.stop()
        finally:
            self.popen.kill()
            print(self.read_log())
