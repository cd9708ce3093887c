"""The implementation of `dyolo detect`."""

import json
import logging
from collections import Counter
from collections.abc import Iterable
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from dyolo_ros.commands.console import format_class_counts, format_count
from dyolo_ros.commands.jobs.input_files import InputFiles
from dyolo_ros.commands.termination import DeferredTermination
from dyolo_ros.errors import BlankFrameError
from dyolo_ros.files import select_partial_result_path, write_atomically
from dyolo_ros.imaging.image import Image
from dyolo_ros.imaging.image_decoder import DecodedImage
from dyolo_ros.imaging.media_files import VideoReader, open_video_writer, write_image
from dyolo_ros.perception.camera_setup import CameraSetup
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.output.coco_results import build_coco_results
from dyolo_ros.perception.output.drawing import draw_detections
from dyolo_ros.perception.pipeline import Pipeline
from dyolo_ros.perception.stream import Stream
from dyolo_ros.perception.visibility.estimation import Condition

# Images with any other suffix are saved as PNG.
_PRESERVED_SUFFIXES = (".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".png")

logger = logging.getLogger(__name__)


class DetectionJob:
    """Writes annotated copies of `input_files` to `output_directory`, and COCO results to `json_path`."""

    def __init__(
        self,
        pipeline: Pipeline,
        input_files: InputFiles,
        *,
        setup: CameraSetup,
        output_directory: Path | None,
        json_path: Path | None,
        tracking: bool,
    ) -> None:
        self._pipeline, self._input_files, self._setup = pipeline, input_files, setup
        self._json_path, self._tracking = json_path, tracking
        self._output_paths = (
            input_files.prepare_output_paths(output_directory, _get_output_suffix) if output_directory else {}
        )
        self._json_entries: list[str] = []
        self._class_counts: Counter[str] = Counter()
        self._processed_frame_count = self._blank_frame_count = 0

    def run_detection(self) -> None:
        """Process every input file. The results so far are written after any exception or signal."""
        decode_sizes, is_complete = self._setup.rotate_sizes(self._pipeline.decode_sizes), False
        with DeferredTermination() as termination:
            try:
                self._input_files.process_files(
                    self._process_image, self._process_video, termination, decode_sizes
                )
                is_complete = True
            finally:
                if self._processed_frame_count or self._blank_frame_count:
                    self._write_results(is_complete=is_complete)

    def _write_results(self, *, is_complete: bool) -> None:
        if self._json_path:
            path = self._json_path if is_complete else select_partial_result_path(self._json_path)
            with write_atomically(path) as temporary_path:
                temporary_path.write_text("[\n" + ",\n".join(self._json_entries) + "\n]\n")
        if self._processed_frame_count:
            class_summary = format_class_counts(self._class_counts)
            print(f"{format_count(self._processed_frame_count, 'frame')} processed: {class_summary}")
        if self._blank_frame_count:
            print(f"{format_count(self._blank_frame_count, 'frame')} blank, with no result")

    def _process_image(self, path: Path, decoded_image: DecodedImage) -> None:
        detections = self._pipeline(decoded_image, rotation=self._setup.rotation or 0, mask=self._setup.mask)
        if detections.condition is Condition.BLANK:
            logger.warning("%s: the image is blank: %s", path, detections.blank_cause)
            self._blank_frame_count += 1
        else:
            self._record_detections(path, detections)
        if self._output_paths:
            annotated_image = draw_detections(decoded_image.decode_full_resolution(), detections)
            write_image(self._output_paths[path], annotated_image)

    def _process_video(self, video: VideoReader, frames: Iterable[Image]) -> None:
        stream, blank_indices = Stream(self._pipeline, tracking=self._tracking), []
        self._setup.apply_to_stream(stream)
        output_path = self._output_paths.get(video.path)
        with (
            open_video_writer(output_path, video.frame_rate) if output_path else nullcontext() as write_frame
        ):
            for index, frame in enumerate(frames):
                try:
                    detections = stream(frame, index / video.frame_rate)
                except BlankFrameError:
                    blank_indices.append(index)
                else:
                    self._record_detections(video.path, detections, frame=index)
                    frame = draw_detections(frame, detections) if write_frame else frame
                if write_frame:
                    write_frame(frame)
        if blank_indices and len(blank_indices) == index + 1:
            raise BlankFrameError(f"{video.path}: every frame is blank")
        if blank_indices:
            self._blank_frame_count += len(blank_indices)
            blank_summary = format_count(len(blank_indices), "blank frame")
            logger.warning("%s: no result for %s, first at %d", video.path, blank_summary, blank_indices[0])

    def _record_detections(self, path: Path, detections: Detections, **extra_fields: Any) -> None:
        self._processed_frame_count += 1
        self._class_counts.update(detections.names)
        if self._json_path:
            file_name = self._input_files.relative_paths[path].as_posix()
            self._json_entries += map(json.dumps, build_coco_results(detections, file_name, **extra_fields))


def _get_output_suffix(path: Path) -> str:
    return path.suffix if path.suffix.lower() in _PRESERVED_SUFFIXES else ".png"
