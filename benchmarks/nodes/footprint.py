"""Measures the memory footprint of a node with one camera."""

from benchmarks.nodes.harness import BenchmarkHarness
from benchmarks.nodes.targets import NodeTarget
from dyolo_ros.commands.console import print_table


def measure_footprint(harness: BenchmarkHarness, target: NodeTarget, duration_seconds: float) -> None:
    """Print the memory usage of `target` after it has processed frames for `duration_seconds`."""
    with harness.run_target(target) as run:
        initial_result_count = run.result_count
        published_count = len(run.publish_frames(duration_seconds))
        run.wait_until_idle()
        memory_usage, processed_count = run.read_memory_usage(), run.result_count - initial_result_count
    memory_cells = [f"{megabytes:.0f}" for megabytes in memory_usage]
    print_table(
        ["", "peak RSS", "RSS", "PSS", "anonymous RSS", "file RSS", "shared RSS", "processed"],
        [[target.name, *memory_cells, f"{processed_count} of {published_count}"]],
        title=f"Memory in MB with one camera, after {duration_seconds:g} s",
    )
