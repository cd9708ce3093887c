"""Measures the frame rate that the host's work allows, with a simulated backend in place of a GPU."""

from benchmarks.nodes.harness import BenchmarkHarness
from benchmarks.nodes.simulated_backend_node import CALL_SECONDS
from benchmarks.nodes.targets import NodeTarget
from benchmarks.nodes.throughput import measure_round
from dyolo_ros.commands.console import print_table


def measure_pipelining(
    harness: BenchmarkHarness,
    target: NodeTarget,
    *,
    camera_count: int,
    round_count: int,
    duration_seconds: float,
) -> None:
    """Print the frame rates and CPU load of `target` in `round_count` rounds of `duration_seconds`."""
    with harness.run_target(target, camera_count) as run:
        round_results = [measure_round(run, duration_seconds) for _ in range(round_count)]
    print_table(
        ["input, Hz", "output, Hz", "node CPU cores", "publisher CPU cores", "PSS, MB"],
        [
            [
                f"{metrics.input_rate_hz:.1f}",
                f"{metrics.output_rate_hz:.1f}",
                f"{metrics.node_cpu_cores:.2f}",
                f"{metrics.publisher_cpu_cores:.2f}",
                f"{metrics.pss_mb:.0f}",
            ]
            for metrics in round_results
        ],
        title=f"Totals of {camera_count} cameras, with a simulated {CALL_SECONDS * 1000:g} ms backend",
    )
