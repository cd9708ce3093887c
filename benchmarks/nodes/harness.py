"""Starts the nodes to benchmark, publishes frames to them and receives their detections."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path
from typing import NamedTuple

import rclpy
from rclpy.executors import SingleThreadedExecutor

from benchmarks.common.frames import SerializedFrames
from benchmarks.nodes.camera import SimulatedCamera
from benchmarks.nodes.memory import MemoryUsage, read_total_memory_usage
from benchmarks.nodes.targets import NodeTarget
from demo.node import NodeProcess
from dyolo_ros.messages.topics import build_camera_topics

_STARTUP_TIMEOUT_SECONDS = 1200  # building a TensorRT engine takes minutes
_RESULT_TIMEOUT_SECONDS = 2.0
_IDLE_TIMEOUT_SECONDS = 0.4  # a target without a result for this duration is idle


class RoundTrip(NamedTuple):
    """The measurement of one frame, from its publication to the receipt of its detections."""

    latency_seconds: float
    box_count: int


class BenchmarkHarness:
    """Runs targets on separate topics, with cameras that publish `frames` at `frame_rate` Hz."""

    def __init__(self, frames: SerializedFrames, frame_rate: float, log_directory: Path) -> None:
        self.frames, self.frame_rate, self._log_directory = frames, frame_rate, log_directory
        self._node, self._executor = rclpy.create_node("benchmark_harness"), SingleThreadedExecutor()
        self._executor.add_node(self._node)
        self._run_ids = count()

    @contextmanager
    def run_target(self, target: NodeTarget, camera_count: int = 1) -> Iterator["TargetRun"]:
        """Start `target`, and yield once it has published a result for each camera and is idle."""
        namespace = f"{target.name}_{os.getpid()}_{next(self._run_ids)}"
        topic_suffix = "image_raw/compressed" if self.frames.is_compressed else "image_raw"
        camera_topics = build_camera_topics(
            [f"/{namespace}/camera{index}/{topic_suffix}" for index in range(camera_count)]
        )
        with ExitStack() as stack:
            cameras = [
                stack.enter_context(closing(SimulatedCamera(self._node, topics, self.frames)))
                for topics in camera_topics
            ]
            run = TargetRun(self, cameras)
            for index, command in enumerate(target.build_commands(camera_topics)):
                process = target.start_process(command, self._log_directory / f"{namespace}_{index}.log")
                stack.callback(process.stop_process)
                run.processes.append(process)
            run.wait_until_connected()
            yield run

    def spin_until(self, deadline: float, condition: Callable[[], object] = lambda: False) -> None:
        """Spin at least once, until `time.perf_counter` reaches `deadline` or `condition` returns true."""
        while True:
            self._executor.spin_once(timeout_sec=max(0.0, deadline - time.perf_counter()))
            if condition() or time.perf_counter() >= deadline:
                return


class TargetRun:
    """The running processes of one target, and their cameras. All times are from `time.perf_counter`."""

    def __init__(self, harness: BenchmarkHarness, cameras: list[SimulatedCamera]) -> None:
        self._harness, self._cameras = harness, cameras
        self.processes: list[NodeProcess] = []
        self.start_time = time.perf_counter()

    @property
    def result_count(self) -> int:
        """The number of results received for all cameras."""
        return sum(len(camera.results) for camera in self._cameras)

    def wait_until_connected(self) -> None:
        """Publish on each camera until its first result arrives, and then wait until the target is idle."""
        while pending_cameras := [camera for camera in self._cameras if not camera.results]:
            self.check_running()
            if time.perf_counter() > self.start_time + _STARTUP_TIMEOUT_SECONDS:
                raise self.processes[0].create_error(f"published no result in {_STARTUP_TIMEOUT_SECONDS} s")
            next_frame_time = time.perf_counter() + 1 / self._harness.frame_rate
            for camera in pending_cameras:
                camera.publish_frame(0)
            self._harness.spin_until(next_frame_time)
        self.wait_until_idle()

    def measure_round_trip(self, frame_index: int) -> RoundTrip | None:
        """Publish one frame on the first camera, and wait for its result and the end of the frame period.

        Returns:
            The measurement, or None if no result arrives within `_RESULT_TIMEOUT_SECONDS`.
        """
        camera = self._cameras[0]
        stamp, publish_time = camera.publish_frame(frame_index)
        self._harness.spin_until(publish_time + _RESULT_TIMEOUT_SECONDS, lambda: stamp in camera.results)
        self._harness.spin_until(publish_time + 1 / self._harness.frame_rate)
        result = camera.results.get(stamp)
        return RoundTrip(result.receive_time - publish_time, result.box_count) if result else None

    def publish_frames(self, duration_seconds: float, *, is_total_rate: bool = False) -> list[float]:
        """Publish on all cameras in round-robin order at equal intervals, without waiting for results.

        Args:
            duration_seconds: How long to publish.
            is_total_rate: Whether the harness's frame rate is the sum over all cameras instead of per camera.

        Returns:
            The publication time of each frame.
        """
        publish_times: list[float] = []
        interval_seconds = 1 / (self._harness.frame_rate * (1 if is_total_rate else len(self._cameras)))
        start_time = time.perf_counter()
        while time.perf_counter() < start_time + duration_seconds:
            frame_index, camera_index = divmod(len(publish_times), len(self._cameras))
            publish_times.append(self._cameras[camera_index].publish_frame(frame_index)[1])
            self._harness.spin_until(start_time + len(publish_times) * interval_seconds)
        self.check_running()
        return publish_times

    def wait_until_idle(self) -> None:
        """Wait until no result arrives for `_IDLE_TIMEOUT_SECONDS`."""
        previous_result_count = -1
        while previous_result_count < self.result_count:
            previous_result_count = self.result_count
            self._harness.spin_until(time.perf_counter() + _IDLE_TIMEOUT_SECONDS)

    def get_receive_times(self) -> list[float]:
        """Return the receive time of every result, for all cameras."""
        return [result.receive_time for camera in self._cameras for result in camera.results.values()]

    def read_memory_usage(self) -> MemoryUsage:
        """Return the memory usage summed over all processes."""
        return read_total_memory_usage(process.pid for process in self.processes)

    def read_cpu_seconds(self) -> float:
        """Return the user and system CPU time, summed over all processes and their threads."""
        stat_texts = (Path(f"/proc/{process.pid}/stat").read_text() for process in self.processes)
        ticks = (field for text in stat_texts for field in text.rpartition(")")[2].split()[11:13])
        return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")

    def check_running(self) -> None:
        """Raise `DyoloError` if any process has exited."""
        for process in self.processes:
            process.check_running()
