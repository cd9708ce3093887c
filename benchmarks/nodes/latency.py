"""Compares the latency from publishing a frame to receiving its detections, with one frame in flight."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import astuple

import numpy as np

from benchmarks.nodes.harness import BenchmarkHarness, TargetRun
from benchmarks.nodes.targets import NodeTarget, create_echo_target
from dyolo_ros.commands.console import print_table
from dyolo_ros.evaluation.benchmark.timing import BenchmarkTarget, StageTimings, run_interleaved_benchmark


class _LatencyRecorder:
    """Measures round trips on the first camera of `run`, and counts boxes and lost frames."""

    def __init__(self, run: TargetRun) -> None:
        self.box_counts: list[int] = []  # one per result
        self.lost_count = 0
        self._run = run

    def measure_frames(self, indices: Sequence[int]) -> list[StageTimings]:
        """Return the timings of the frames at `indices`. Those of a lost frame are empty."""
        round_trips = [self._run.measure_round_trip(index) for index in indices]
        self._run.check_running()
        if not any(round_trips):
            raise self._run.processes[0].create_error(f"published no result for {len(indices)} frames")
        self.lost_count += round_trips.count(None)
        self.box_counts += [round_trip.box_count for round_trip in round_trips if round_trip]
        return [{"total": round_trip.latency_seconds} if round_trip else {} for round_trip in round_trips]


def compare_latency(
    harness: BenchmarkHarness, dyolo_target: NodeTarget, baseline_target: NodeTarget, frame_count: int
) -> None:
    """Print both targets' latency over `frame_count` frames, in total and minus the echo node's latency."""
    with ExitStack() as stack:
        recorders = {
            target.name: _LatencyRecorder(stack.enter_context(harness.run_target(target)))
            for target in (dyolo_target, baseline_target, create_echo_target())
        }
        results = run_interleaved_benchmark(
            [BenchmarkTarget(name, recorder.measure_frames) for name, recorder in recorders.items()],
            distinct_frame_count=len(harness.frames.messages),
            frame_count=frame_count,
        )
    totals_ms = {name: np.array(astuple(stages["total"])) for name, stages in results.items()}
    metrics = {
        name: np.append(total_ms, total_ms - totals_ms["echo"]) for name, total_ms in totals_ms.items()
    }
    rows = [
        [
            name,
            *(f"{milliseconds:.1f}" for milliseconds in metrics[name]),
            f"{np.mean(recorder.box_counts):.1f}",
            f"{recorder.lost_count} of {recorder.lost_count + len(recorder.box_counts)}",
        ]
        for name, recorder in recorders.items()
    ]
    ratios = metrics[dyolo_target.name] / metrics[baseline_target.name]
    print_table(
        ["", "p50", "p99", "p50 minus echo", "p99 minus echo", "boxes per frame", "lost"],
        [*rows, ["dyolo / baseline", *(f"{ratio:.2f}" for ratio in ratios)]],
        title=f"Round-trip latency in ms, {frame_count} frames each",
    )
