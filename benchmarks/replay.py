"""Compares the frame rate of replay on raw images with that of the pipeline alone, interleaved.

Run from the repository root: python -m benchmarks.replay. It requires 2 GB of free space in TMPDIR.
"""

import statistics
import tempfile
import time
from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

from benchmarks.common.bag_generation import write_bag
from benchmarks.common.frames import FRAME_SIZES, Encoding, load_street_frames
from dyolo_ros import Pipeline
from dyolo_ros.bags import typestore
from dyolo_ros.bags.frame_reader import BagFrameReader
from dyolo_ros.bags.reader import BagReader
from dyolo_ros.bags.replay import BagReplayer
from dyolo_ros.bags.storage import mcap, ros1, sqlite
from dyolo_ros.bags.storage.records import StorageFormat
from dyolo_ros.bags.writer import open_bag_writer
from dyolo_ros.commands.console import print_table
from dyolo_ros.imaging.image import Image
from dyolo_ros.messages.topics import build_camera_topics

BAG_FORMATS: dict[str, tuple[StorageFormat, Encoding]] = {
    "MCAP bgr8": (mcap, Encoding.BGR8),
    "MCAP rgb8": (mcap, Encoding.RGB8),
    "MCAP Bayer": (mcap, Encoding.BAYER_RGGB8),
    "MCAP YUV": (mcap, Encoding.YUV422),
    "ROS 1 bgr8": (ros1, Encoding.BGR8),
    "SQLite bgr8": (sqlite, Encoding.BGR8),
}
FRAMES_PER_ROUND, ROUND_COUNT = 24, 3


def measure_relative_frame_rate(
    pipeline: Pipeline, frames: Sequence[Image], storage: StorageFormat, encoding: Encoding
) -> float:
    """Return the frame rate of replay with tracking, divided by that of `pipeline` on `frames` in memory."""
    with tempfile.TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "input"), Path(directory, "output")
        write_bag(input_path, storage, frames, encoding, (FRAMES_PER_ROUND + 1) * ROUND_COUNT + 1)
        with BagReader(input_path) as bag, open_bag_writer(output_path, storage, {}) as writer:
            frame_reader = BagFrameReader(bag, build_camera_topics(bag.get_topic_names(typestore.IMAGE)))
            replayer = BagReplayer(pipeline, frame_reader, writer, video_writers={})
            pipeline_results, replay_results = map(pipeline, cycle(frames)), replayer.replay_frames(bag)
            return statistics.median(
                _measure_round_seconds(pipeline_results) / _measure_round_seconds(replay_results)
                for _ in range(ROUND_COUNT)
            )


def _measure_round_seconds(results: Iterator[object]) -> float:
    next(results)  # not timed, because it was prefetched while the other iterator was measured
    start_time = time.perf_counter()
    for _ in islice(results, FRAMES_PER_ROUND):
        pass
    return time.perf_counter() - start_time


def main() -> None:
    rows = []
    with Pipeline() as pipeline:
        for size in FRAME_SIZES:
            frames = load_street_frames(size, 12)
            ratios = [
                measure_relative_frame_rate(pipeline, frames, storage, encoding)
                for storage, encoding in BAG_FORMATS.values()
            ]
            rows.append([f"{size.width}x{size.height}", *(f"{ratio:.0%}" for ratio in ratios)])
    print_table(["Frame size", *BAG_FORMATS], rows)


if __name__ == "__main__":
    main()
