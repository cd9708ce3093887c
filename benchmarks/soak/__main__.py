"""Run from the repository root: python -m benchmarks.soak [--minutes 20]."""

import os
import re
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from typing import Annotated

import rclpy
import typer
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from benchmarks.soak.camera_process import CameraProcess
from benchmarks.soak.lifecycle import LifecycleClient
from benchmarks.soak.report import (
    CAMERA_COUNT,
    MAX_RECOVERY_SECONDS,
    DiagnosticSample,
    MemorySample,
    check_limits,
)
from demo.node import NodeProcess, create_loopback_environment, run_node
from dyolo_ros.commands.console import print_stderr
from dyolo_ros.commands.entry_point import run_application
from dyolo_ros.ros.context import open_ros_context

_STARTUP_TIMEOUT_SECONDS = 600

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command()
def run_soak_test(
    duration_minutes: Annotated[float, typer.Option("--minutes", min=0.5, help="The test duration.")] = 20,
    restart_interval_seconds: Annotated[
        float, typer.Option("--kill-every", min=5, help="Seconds between camera restarts.")
    ] = 60,
    cycle_interval_seconds: Annotated[
        float, typer.Option("--cycle-every", min=5, help="Seconds between lifecycle cycles.")
    ] = 38,
) -> None:
    """Overload the node with four 1920x1080 cameras at 30 Hz, which are killed and restarted in rotation.

    The frames are tracked and ranged, and some are corrupt. The node also unloads and reloads its model.
    The exit code is 1 if a limit is exceeded.
    """
    os.environ.update(create_loopback_environment())
    log_path = Path(tempfile.mkdtemp(prefix="dyolo-soak-"), "node.log")
    print_stderr(f"The node's log is {log_path}")
    with open_ros_context(), ExitStack() as stack:
        monitor_node = rclpy.create_node("soak")
        cameras = [CameraProcess(monitor_node, index) for index in range(CAMERA_COUNT)]
        lifecycle_client, restart_order = LifecycleClient(monitor_node), cycle(cameras)
        diagnostic_samples: list[DiagnosticSample] = []
        monitor_node.create_subscription(
            DiagnosticArray, "/diagnostics", lambda report: diagnostic_samples.append(_sum_values(report)), 10
        )
        topics = ",".join(camera.topic for camera in cameras)
        arguments = ["-p", f"cameras:=[{topics}]", "-p", f"camera_heights:={[1.5] * CAMERA_COUNT}"]
        node_process = stack.enter_context(run_node(arguments, log_path))
        for camera in cameras:
            camera.start_process()
            stack.callback(camera.kill_process)

        def restart_next_camera() -> None:
            camera = next(restart_order)
            camera.kill_process()
            camera.start_process()

        def begin_outages() -> None:
            for camera in cameras:
                camera.begin_outage()

        intervals_by_disruption: dict[Callable[[], None], float] = {
            restart_next_camera: restart_interval_seconds,
            lambda: lifecycle_client.run_cycle(begin_outages): cycle_interval_seconds,
        }
        _wait_until_connected(monitor_node, node_process, cameras, _STARTUP_TIMEOUT_SECONDS)
        memory_samples = _run_disruption_loop(
            monitor_node, node_process, cameras, duration_minutes * 60, intervals_by_disruption
        )
        checks = check_limits(cameras, memory_samples, diagnostic_samples, lifecycle_client.cycle_count)
        for description, passed in checks.items():
            print("PASS" if passed else "FAIL", description)
    if not all(checks.values()):
        raise typer.Exit(1)


def _wait_until_connected(
    monitor_node: Node, node_process: NodeProcess, cameras: list[CameraProcess], timeout_seconds: float
) -> None:
    """Spin until every camera has received a result. Raise `DyoloError` after `timeout_seconds`."""
    deadline = time.time() + timeout_seconds
    while not all(camera.is_connected for camera in cameras):
        node_process.check_running()
        if time.time() > deadline:
            raise node_process.create_error(
                f"did not publish a result for every camera within {timeout_seconds:g} s"
            )
        rclpy.spin_once(monitor_node, timeout_sec=0.1)


def _run_disruption_loop(
    monitor_node: Node,
    node_process: NodeProcess,
    cameras: list[CameraProcess],
    duration_seconds: float,
    intervals_by_disruption: dict[Callable[[], None], float],
) -> list[MemorySample]:
    """Call each disruption at its interval in seconds, and return a memory sample for each second between."""
    memory_samples: list[MemorySample] = []
    start_time = time.time()
    due_times = {
        apply_disruption: start_time + interval
        for apply_disruption, interval in intervals_by_disruption.items()
    }
    while (now := time.time()) < start_time + duration_seconds:
        node_process.check_running()
        rclpy.spin_once(monitor_node, timeout_sec=0.1)
        if not memory_samples or now > memory_samples[-1].time + 1:
            memory_samples.append(MemorySample(now, *_read_resident_megabytes(node_process.pid)))
        for apply_disruption, interval in intervals_by_disruption.items():
            if now > due_times[apply_disruption]:
                due_times[apply_disruption] += interval
                apply_disruption()
                _wait_until_connected(monitor_node, node_process, cameras, MAX_RECOVERY_SECONDS)
    return memory_samples


def _read_resident_megabytes(pid: int) -> list[float]:
    """Return the anonymous RSS and the shared memory RSS of the process `pid`."""
    status = Path(f"/proc/{pid}/status").read_text()
    return [int(kilobytes) * 1024e-6 for kilobytes in re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status)]


def _sum_values(report: DiagnosticArray) -> DiagnosticSample:
    entries = [entry for status in report.status for entry in status.values]
    return DiagnosticSample._make(
        sum(float(entry.value) for entry in entries if entry.key == key) for key in DiagnosticSample._fields
    )


if __name__ == "__main__":
    run_application(app)
