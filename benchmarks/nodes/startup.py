"""Compares the time from starting a node's process to its first result, with the camera already running."""

import numpy as np

from benchmarks.nodes.harness import BenchmarkHarness
from benchmarks.nodes.targets import NodeTarget
from dyolo_ros.commands.console import print_table


def compare_startup_time(
    harness: BenchmarkHarness, dyolo_target: NodeTarget, baseline_target: NodeTarget, round_count: int
) -> None:
    """Print both targets' median, minimum and maximum startup time over `round_count` interleaved starts."""
    targets = (dyolo_target, baseline_target)
    dyolo_seconds, baseline_seconds = np.transpose(
        [[_measure_startup_seconds(harness, target) for target in targets] for _ in range(round_count)]
    )
    rows = [
        [target.name, *(f"{seconds:.2f}" for seconds in np.percentile(samples, (50, 0, 100)))]
        for target, samples in zip(targets, (dyolo_seconds, baseline_seconds), strict=True)
    ]
    print_table(
        ["", "median", "minimum", "maximum"],
        [*rows, ["dyolo / baseline", f"{np.median(dyolo_seconds) / np.median(baseline_seconds):.2f}"]],
        title=f"Warm start in s, {round_count} starts each",
    )


def _measure_startup_seconds(harness: BenchmarkHarness, target: NodeTarget) -> float:
    with harness.run_target(target) as run:
        return min(run.get_receive_times()) - run.start_time
