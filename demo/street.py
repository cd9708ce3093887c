"""The main demo: runs a street video with synthetic fog through the node."""

import time
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from demo.clip import add_demo_fog, get_street_clip_path
from demo.player import open_frame_player
from dyolo_ros.commands.console import create_progress_bar, format_class_counts, print_stderr
from dyolo_ros.errors import DyoloError
from dyolo_ros.files import write_atomically
from dyolo_ros.imaging.media_files import VideoReader, open_video_writer
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.output.drawing import draw_detections


def play_street_clip(
    output_directory: Path, node_parameters: Sequence[str], max_frame_count: int | None
) -> None:
    """Publish the street clip to the node, and write detections.mp4, node.log and summary.txt.

    Args:
        output_directory: The directory for the three files. Existing ones are replaced.
        node_parameters: Parameters of the node, each as NAME:=VALUE.
        max_frame_count: The maximum number of frames to publish, or None for the whole clip.

    Raises:
        DyoloError: If the node fails or detects no object. summary.txt is not written then.
    """
    video_path, summary_path = output_directory / "detections.mp4", output_directory / "summary.txt"
    log_path = output_directory / "node.log"
    output_directory.mkdir(parents=True, exist_ok=True)
    for stale_path in (video_path, summary_path):
        stale_path.unlink(missing_ok=True)
    clip, results = VideoReader(get_street_clip_path()), []
    print_stderr(f"Starting the node, and publishing a street video with synthetic fog. Log: {log_path}")
    with (
        open_frame_player(node_parameters, log_path) as player,
        open_video_writer(video_path, clip.frame_rate) as write_frame,
        create_progress_bar() as progress_bar,
    ):
        frame_count = max_frame_count or clip.frame_count
        for clear_frame in progress_bar.track(
            islice(clip, max_frame_count), frame_count, description="frames"
        ):
            # Publish in real time, because the tracker computes velocities from the stamps.
            next_frame_time = time.monotonic() + 1 / clip.frame_rate
            foggy_frame = add_demo_fog(clear_frame)
            results.append(player.process_frame(foggy_frame))
            write_frame(draw_detections(foggy_frame, results[-1]))
            time.sleep(max(0, next_frame_time - time.monotonic()))
        backend_description = player.describe_backend()
    if not any(results):
        raise DyoloError(f"the node detected no objects in {len(results)} frames: see {log_path}")
    summary = format_summary(results, player.round_trip_seconds)
    summary += f"\nInference: {backend_description}\nAnnotated video: {video_path}"
    with write_atomically(summary_path) as temporary_path:
        temporary_path.write_text(summary + "\n")
    print(summary)


def format_summary(results: Sequence[Detections], round_trip_seconds: Sequence[float]) -> str:
    """Format the frame count, the box count per class and the percentiles of `round_trip_seconds`."""
    class_counts = Counter(name for result in results for name in result.names)
    p50_ms, p99_ms = 1000 * np.percentile(round_trip_seconds, [50, 99])
    return "\n".join(
        [
            f"Frames processed over DDS: {len(results)}, with road users in {sum(map(bool, results))}",
            f"Boxes: {format_class_counts(class_counts)}",
            f"Round-trip latency: p50 {p50_ms:.1f} ms, p99 {p99_ms:.1f} ms",
        ]
    )
