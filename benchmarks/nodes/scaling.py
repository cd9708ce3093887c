"""Measures a node's CPU time per frame with one camera and with ten, at the same total frame rate."""

from benchmarks.nodes.harness import BenchmarkHarness
from benchmarks.nodes.targets import NodeTarget
from dyolo_ros.commands.console import print_table

_CAMERA_COUNTS = (1, 10)


def measure_scaling(harness: BenchmarkHarness, target: NodeTarget, duration_seconds: float) -> None:
    """Print the CPU time per frame and the peak RSS of `target`, over `duration_seconds` per camera count."""
    rows = []
    for camera_count in _CAMERA_COUNTS:
        with harness.run_target(target, camera_count) as run:
            initial_result_count, initial_cpu_seconds = run.result_count, run.read_cpu_seconds()
            published_count = len(run.publish_frames(duration_seconds, is_total_rate=True))
            run.wait_until_idle()
            processed_count = run.result_count - initial_result_count
            cpu_ms_per_frame = 1000 * (run.read_cpu_seconds() - initial_cpu_seconds) / processed_count
            rows.append(
                [
                    str(camera_count),
                    f"{cpu_ms_per_frame:.1f}",
                    f"{run.read_memory_usage().peak_rss:.0f}",
                    f"{processed_count} of {published_count}",
                ]
            )
    print_table(
        ["cameras", "CPU ms per frame", "peak RSS, MB", "processed"],
        rows,
        title=f"{target.name} at a total of {harness.frame_rate:g} frames per second",
    )
