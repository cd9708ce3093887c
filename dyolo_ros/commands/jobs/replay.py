"""The implementation of `dyolo replay`."""

import logging
import os
import re
import time
from contextlib import ExitStack, closing
from pathlib import Path

from dyolo_ros.bags.camera_topics import estimate_frame_rate
from dyolo_ros.bags.frame_reader import BagFrameReader
from dyolo_ros.bags.reader import BagReader
from dyolo_ros.bags.replay import BagReplayer
from dyolo_ros.bags.storage import ros1
from dyolo_ros.bags.writer import open_bag_writer, select_output_storage
from dyolo_ros.commands.console import create_progress_bar, format_class_counts, format_count, print_stderr
from dyolo_ros.commands.termination import DeferredTermination, TerminationRequest
from dyolo_ros.errors import InputError
from dyolo_ros.imaging.media_files import open_video_writer
from dyolo_ros.perception.pipeline import Pipeline

logger = logging.getLogger(__name__)


class ReplayJob:
    """One run of `dyolo replay`. The constructor validates the output paths before anything is written."""

    def __init__(
        self,
        bag: BagReader,
        frame_reader: BagFrameReader,
        *,
        output_path: Path,
        video_path: Path | None,
        copy_source: bool,
    ) -> None:
        self._bag, self._frame_reader = bag, frame_reader
        self._output_path, self._copy_source = output_path, copy_source
        self._output_storage = select_output_storage(output_path, bag.storage)
        self._video_paths = _build_video_paths(video_path, list(frame_reader.cameras)) if video_path else {}
        _validate_output_location(bag, output_path, self._output_storage.SUFFIX)
        if copy_source:
            _validate_copied_topics(bag, is_ros1_output=self._output_storage is ros1)

    def run_replay(self, pipeline: Pipeline, *, tracking: bool) -> int:
        """Replay the bag through `pipeline`, and return the exit code."""
        custom_data = {
            "model": pipeline.model.name,
            "dehaze": pipeline.dehaze,
            "min_score": str(pipeline.min_score),
            **{f"min_score.{name}": str(score) for name, score in pipeline.class_min_scores.items()},
        }
        print_stderr(f"cameras: {', '.join(self._frame_reader.cameras)}")
        with DeferredTermination() as termination, ExitStack() as stack:
            writer = stack.enter_context(
                open_bag_writer(self._output_path, self._output_storage, custom_data)
            )
            video_writers = {
                topic: stack.enter_context(open_video_writer(path, estimate_frame_rate(self._bag, topic)))
                for topic, path in self._video_paths.items()
            }
            replayer = BagReplayer(
                pipeline,
                self._frame_reader,
                writer,
                tracking=tracking,
                copy_source=self._copy_source,
                video_writers=video_writers,
            )
            start_time = time.perf_counter()
            try:
                with (
                    create_progress_bar() as progress_bar,
                    closing(replayer.replay_frames(self._bag)) as frames,
                ):
                    for _ in progress_bar.track(frames, self._frame_reader.frame_count, description="frames"):
                        termination.raise_if_requested()
            except TerminationRequest:
                self._print_summary(replayer, time.perf_counter() - start_time)
                raise
        self._print_summary(replayer, time.perf_counter() - start_time)
        return 1 if _has_failed(replayer) or self._bag.has_checksum_errors else 0

    def _print_summary(self, replayer: BagReplayer, elapsed_seconds: float) -> None:
        for warning in (*self._bag.corruption_warnings.values(), *self._frame_reader.ranging_warnings):
            logger.warning("%s", warning)
        for object_writer in replayer.object_writers.values():
            object_writer.log_summary()
        if replayer.skip_counter:
            level = logging.ERROR if _has_failed(replayer) else logging.WARNING
            logger.log(level, "%s", replayer.skip_counter)
        if frame_count := replayer.processed_frame_count:
            frame_rate = frame_count / elapsed_seconds
            class_summary = format_class_counts(replayer.class_counts)
            frame_summary = f"{format_count(frame_count, 'frame')} processed, {frame_rate:.1f} per second"
            print(f"{frame_summary}: {class_summary}")


def _validate_output_location(bag: BagReader, output_path: Path, storage_suffix: str) -> None:
    """Raise `InputError` if `output_path` is a storage file in the directory of `bag`."""
    directory = bag.path if bag.path.is_dir() else bag.path.parent
    is_bag_directory = bag.path.is_dir() or (directory / "metadata.yaml").is_file()
    is_storage_file = output_path.suffix.lower() == storage_suffix
    if is_bag_directory and is_storage_file and output_path.resolve().parent == directory.resolve():
        raise InputError(
            f"--out {output_path} would become a part of the bag {directory}: specify another directory"
        )


def _validate_copied_topics(bag: BagReader, *, is_ros1_output: bool) -> None:
    """Raise `InputError` if the output bag cannot store the serialization format of a topic of `bag`."""
    for topic in bag.message_counts:
        if topic.encoding not in ("cdr", "ros1"):
            raise InputError(
                f"--copy requires the serialization format 'cdr' or 'ros1', got {topic.encoding!r} "
                f"on {topic.name}: omit --copy"
            )
        if topic.encoding == "ros1" and not is_ros1_output:
            hint = "specify a .bag file for --out" if bag.storage is ros1 else "omit --copy"
            raise InputError(f"--copy cannot write ROS 1 messages to a ROS 2 bag: {hint}")


def _has_failed(replayer: BagReplayer) -> bool:
    return bool(replayer.skip_counter.unreadable or not replayer.processed_frame_count)


def _build_video_paths(video_path: Path, image_topics: list[str]) -> dict[str, Path]:
    """Return the video file for each of `image_topics`. With several, the topic is appended to the stem."""
    if video_path.suffix.lower() != ".mp4":
        raise InputError(f"--video must be an .mp4 file, got {video_path}")
    paths = {}
    for topic in image_topics:
        stem_suffix = re.sub(r"\W+", "-", f"/{topic}") if len(image_topics) > 1 else ""
        paths[topic] = video_path.with_stem(video_path.stem + stem_suffix)
        if os.path.lexists(paths[topic]):
            raise InputError(f"{paths[topic]} exists, and is never overwritten: specify another path")
    return paths
