"""The node implementations to benchmark, and the commands that start them for a set of cameras."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

from benchmarks.common.frames import load_street_frames
from demo.node import Command, NodeProcess, build_node_command
from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.benchmark import baseline_process
from dyolo_ros.evaluation.benchmark.baseline import (
    OFFLINE_ENVIRONMENT,
    describe_failure,
    find_python,
    select_networks,
)
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.messages.topics import CameraTopics

_ROS_PACKAGES = ("rclpy", "sensor_msgs", "vision_msgs")
_FRAME_COUNT = 40  # on which each baseline network is timed


@dataclass(frozen=True)
class NodeTarget:
    """A node implementation. `build_commands` returns one command per process, for the given cameras."""

    name: str
    build_commands: Callable[[Sequence[CameraTopics]], list[Command]]
    working_directory: Path | None = None
    environment: Mapping[str, str] | None = None  # replaces the inherited environment

    def start_process(self, command: Command, log_path: Path) -> NodeProcess:
        """Start `command` in this target's working directory and environment."""
        return NodeProcess(
            command, log_path, working_directory=self.working_directory, environment=self.environment
        )


def create_dyolo_target(
    node_parameters: Sequence[str], build_command: Callable[[Sequence[str]], Command] = build_node_command
) -> NodeTarget:
    """Return a target that runs one `dyolo node` for all cameras.

    Args:
        node_parameters: The node's parameters, as NAME:=VALUE.
        build_command: Returns the command for the arguments that follow `--ros-args`.
    """

    def build_commands(cameras: Sequence[CameraTopics]) -> list[Command]:
        image_topics = ",".join(camera.image for camera in cameras)
        parameters = ("tracking:=true", *node_parameters, f"cameras:=[{image_topics}]")
        return [build_command([argument for parameter in parameters for argument in ("-p", parameter)])]

    return NodeTarget("dyolo", build_commands)


def create_simulated_backend_target(node_parameters: Sequence[str]) -> NodeTarget:
    """Return a target like `create_dyolo_target`'s, whose backend is simulated."""
    command = [sys.executable, "-m", "benchmarks.nodes.simulated_backend_node", "--ros-args"]
    return create_dyolo_target(
        [*node_parameters, "backend:=openvino"], lambda arguments: [*command, *arguments]
    )


def create_echo_target() -> NodeTarget:
    """Return a target that runs one echo node per camera, to measure the transport overhead."""
    command = [sys.executable, "-m", "benchmarks.nodes.echo_node"]
    return NodeTarget("echo", partial(_build_per_camera_commands, command))


def create_baseline_target(
    python_environment: Path, working_directory: Path, model_name: str
) -> tuple[NodeTarget, str]:
    """Export the baseline networks of `dyolo bench`, for a target that runs the fastest, once per camera.

    Args:
        python_environment: A virtual environment with ultralytics, onnx and openvino, or its interpreter.
        working_directory: The directory that receives the exported models.
        model_name: The model of `dyolo node`, which selects the networks.

    Returns:
        The target, and a description of its model and runtime.

    Raises:
        InputError: If the export fails, or the environment's Python version differs from that of rclpy.
    """
    python_path = find_python(python_environment)
    ros_directories = [str(Path(import_module(name).__path__[0]).parent) for name in _ROS_PACKAGES]
    environment = {
        **os.environ,
        **OFFLINE_ENVIRONMENT,
        "YOLO_CONFIG_DIR": str(working_directory),
        "ROS_PYTHON_PATH": os.pathsep.join(ros_directories),
    }

    def run_python(*arguments: str, network: str, stdin_text: str = "") -> str:
        result = subprocess.run(
            [python_path, "-I", *arguments],
            cwd=working_directory,
            env=environment,
            input=stdin_text,
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise InputError(describe_failure(result.stderr, python_environment, "openvino", network))
        return result.stdout.strip()

    networks = select_networks(model_name)
    cache_tag = run_python("-c", "import sys; print(sys.implementation.cache_tag)", network=networks[0])
    if cache_tag != sys.implementation.cache_tag:
        raise InputError(
            f"--peer {python_environment} must use the Python version of rclpy: "
            f"expected {sys.implementation.cache_tag}, got {cache_tag}"
        )
    np.save(
        working_directory / "frames.npy",
        np.stack(load_street_frames(ImageSize(height=360, width=640), _FRAME_COUNT)),
    )
    results, indices_text = [], json.dumps(list(range(_FRAME_COUNT)))
    for network in networks:
        arguments = (baseline_process.__file__, "openvino", "frames.npy", network)
        output = run_python(*arguments, network=network, stdin_text=indices_text)
        description, latency_seconds = map(json.loads, output.splitlines())
        print(f"{network} takes {1000 * np.median(latency_seconds):.1f} ms at the median")
        results.append((np.median(latency_seconds), network, description))
    _, network, description = min(results)
    command: Command = [
        python_path,
        "-I",
        Path(__file__).with_name("baseline_node.py").absolute(),
        f"{network}_openvino_model",
    ]
    build_commands = partial(_build_per_camera_commands, command)
    return NodeTarget("baseline", build_commands, working_directory, environment), description


def _build_per_camera_commands(command: Command, cameras: Sequence[CameraTopics]) -> list[Command]:
    return [[*command, camera.image, camera.detections] for camera in cameras]
