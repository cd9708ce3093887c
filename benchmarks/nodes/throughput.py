"""Compares throughput under overload: one `dyolo node` for all cameras, and one baseline node per camera."""

import time
from typing import NamedTuple

import numpy as np

from benchmarks.nodes.harness import BenchmarkHarness, TargetRun
from benchmarks.nodes.targets import NodeTarget
from dyolo_ros.commands.console import print_table

_WARM_UP_SECONDS = 0.5  # untimed, at the start of each round
_SATURATION_RATIO = 0.95  # a rate above this fraction of its upper bound has reached the bound


class RoundMetrics(NamedTuple):
    """The measurements of one round, summed over all cameras and processes."""

    input_rate_hz: float
    output_rate_hz: float
    pss_mb: float
    rss_mb: float
    publisher_cpu_cores: float
    node_cpu_cores: float


def compare_throughput(
    harness: BenchmarkHarness,
    dyolo_target: NodeTarget,
    baseline_target: NodeTarget,
    *,
    camera_count: int,
    round_count: int,
    duration_seconds: float,
) -> None:
    """Print both targets' mean frame rates and memory over `round_count` rounds of `duration_seconds`."""
    with (
        harness.run_target(dyolo_target, camera_count) as dyolo_run,
        harness.run_target(baseline_target, camera_count) as baseline_run,
    ):
        round_results = [
            [measure_round(run, duration_seconds) for run in (dyolo_run, baseline_run)]
            for _ in range(round_count)
        ]
    dyolo_mean, baseline_mean = map(RoundMetrics._make, np.mean(round_results, axis=0))
    means = {dyolo_target.name: dyolo_mean, baseline_target.name: baseline_mean}
    rows = [
        [name, *(f"{value:.1f}" for value in mean[:4]), f"{mean.publisher_cpu_cores:.2f}"]
        for name, mean in means.items()
    ]
    ratios = np.divide(dyolo_mean, baseline_mean)[:4]
    print_table(
        ["", "input, Hz", "output, Hz", "PSS, MB", "RSS, MB", "publisher CPU cores"],
        [*rows, ["dyolo / baseline", *(f"{ratio:.2f}" for ratio in ratios)]],
        title=f"Totals of {camera_count} cameras, {round_count} rounds of {duration_seconds:g} s each",
    )
    for name, mean in means.items():
        if mean.input_rate_hz < _SATURATION_RATIO * harness.frame_rate * camera_count:
            print(f"The publisher did not reach --rate with {name}, so the loads may differ: lower --rate.")
        elif mean.output_rate_hz > _SATURATION_RATIO * mean.input_rate_hz:
            print(f"The load did not saturate {name}, so its output rate is a lower bound: raise --rate.")


def measure_round(run: TargetRun, duration_seconds: float) -> RoundMetrics:
    """Publish on every camera of `run` for a warm-up and then for `duration_seconds`."""
    start_node_cpu_seconds = run.read_cpu_seconds()
    start_time, start_cpu_time = time.perf_counter() + _WARM_UP_SECONDS, time.process_time()
    publish_times = run.publish_frames(_WARM_UP_SECONDS + duration_seconds)
    publisher_cpu_cores = (time.process_time() - start_cpu_time) / (_WARM_UP_SECONDS + duration_seconds)
    node_cpu_cores = (run.read_cpu_seconds() - start_node_cpu_seconds) / (_WARM_UP_SECONDS + duration_seconds)
    run.wait_until_idle()
    input_rate_hz, output_rate_hz = (
        sum(start_time <= timestamp < start_time + duration_seconds for timestamp in timestamps)
        / duration_seconds
        for timestamps in (publish_times, run.get_receive_times())
    )
    memory_usage = run.read_memory_usage()
    return RoundMetrics(
        input_rate_hz, output_rate_hz, memory_usage.pss, memory_usage.rss, publisher_cpu_cores, node_cpu_cores
    )
