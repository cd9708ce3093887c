"""The three passes of a labelling run: scan with the fast model, rank by disagreement, and label."""

import math
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from dyolo_ros.bags.frame_reader import NANOSECONDS_PER_SECOND, SKIPPED_IMAGE, BagFrame
from dyolo_ros.bags.skip_counter import SkipCounter
from dyolo_ros.errors import FrameError
from dyolo_ros.evaluation.disagreement import find_disagreements
from dyolo_ros.files import write_atomically
from dyolo_ros.imaging.letterbox import FULL_RESOLUTION
from dyolo_ros.imaging.media_files import write_image
from dyolo_ros.labelling.coco_output import LABEL_SECTION, build_annotations
from dyolo_ros.labelling.journal import Journal
from dyolo_ros.labelling.selection import Candidate, compute_difficulty, compute_thumbnail, select_candidates
from dyolo_ros.labelling.sources import (
    FrameSource,
    add_context_frames,
    create_selection_filter,
    create_subsampling_filter,
    prepare_image,
)
from dyolo_ros.labelling.teacher import Teacher
from dyolo_ros.labelling.temporal_cleaning import clean_detections
from dyolo_ros.labelling.time_limit import TimeLimit
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.pipeline import Pipeline
from dyolo_ros.perception.stream import Stream
from dyolo_ros.prefetch import prefetch_items

_CANDIDATES_PER_FRAME = 6  # the scan keeps about this multiple of `max_frames`, whatever the input's length
_SHORTLIST_RATIO = 1.5  # the teacher ranks this multiple of `max_frames`
_SCAN_TIME_FRACTION = 1 / 3  # of `timeout_seconds`

ProgressCallback = Callable[[str, int, int], None]  # takes the pass's name, its completed count and its total


class Labeller:
    """Selects and labels frames. Results that are stored in `journal` are not computed again.

    Args:
        teacher: The model whose boxes become labels.
        student: The fast model, whose errors indicate the frames that are worth labelling.
        journal: Receives each result.
        on_progress: Called for each frame. It may raise to interrupt the run.
        timeout_seconds: The limit for all passes. If it is finite, the ranking pass is omitted, and each
            source is truncated when its share of the time has elapsed.
    """

    def __init__(
        self,
        teacher: Teacher,
        student: Pipeline,
        journal: Journal,
        on_progress: ProgressCallback,
        timeout_seconds: float = math.inf,
    ) -> None:
        self._teacher, self._student, self._journal = teacher, student, journal
        self._on_progress = on_progress
        self._time_limit = TimeLimit(timeout_seconds)
        self.skip_counter = SkipCounter()
        self.truncated_source_names: set[str] = set()

    def select_frames(self, sources: Sequence[FrameSource], max_frames: int) -> list[Candidate]:
        """Return up to `max_frames` frames of `sources`."""
        total_count, completed_count = sum(source.frame_count for source in sources), 0
        window_length = max(1, total_count // (_CANDIDATES_PER_FRAME * max_frames))
        time_limit = TimeLimit(_SCAN_TIME_FRACTION * self._time_limit.remaining_seconds)
        for source in sources:
            for read_count in self._scan_source(source, window_length):
                self._on_progress("scanning", completed_count + read_count, total_count)
                if time_limit.is_exceeded(completed_count + source.frame_count, total_count):
                    self.truncated_source_names.add(source.name)
                    break
            self._journal.set_value("scanned sources", source.name, True)
            completed_count += source.frame_count
        candidates = [Candidate(**value) for value in self._journal.read_values("candidates")]
        top_candidates = select_candidates(candidates, round(_SHORTLIST_RATIO * max_frames))
        if len(top_candidates) <= max_frames or math.isfinite(self._time_limit.remaining_seconds):
            return top_candidates[:max_frames]
        file_names = [(item.source_name, item.file_name) for item in top_candidates]
        for source, frame, _, _ in self._read_pending_frames(sources, file_names, "comparing", 0):
            with suppress(FrameError):
                self._journal.set_value(
                    "comparing", source.get_file_name(frame), self._count_disagreements(frame)
                )
        ranked_candidates = [
            replace(
                item, difficulty=item.difficulty + (self._journal.get_value("comparing", item.file_name) or 0)
            )
            for item in top_candidates
        ]
        return select_candidates(ranked_candidates, max_frames)

    def label_frames(
        self,
        sources: Sequence[FrameSource],
        file_names: Sequence[tuple[str, str]],
        image_directory: Path,
        context_count: int,
    ) -> None:
        """Label the frames in `file_names`, each a source name and a file name, and write their images."""
        teacher = self._teacher
        for source, frame, *context in self._read_pending_frames(
            sources, file_names, LABEL_SECTION, context_count
        ):
            file_name = source.get_file_name(frame)
            try:
                image = prepare_image(frame)
                candidates = teacher.detect_candidates(image)
            except FrameError as error:
                self._record_error(source, frame, error)
                continue
            previous_detections, next_detections = (
                list(self._detect_until_error(frames)) for frames in context
            )
            detections = clean_detections(candidates, previous_detections, next_detections, teacher.min_score)
            if source.is_image and not (frame.setup.rotation or frame.setup.mask):
                with write_atomically(image_directory / file_name) as temporary_path:
                    shutil.copyfile(source.path, temporary_path)
            else:
                write_image(image_directory / file_name, image)
            entry = {"file_name": file_name, "width": image.shape[1], "height": image.shape[0]}
            if not source.is_image:
                entry |= {"source": source.name, "camera": frame.camera.image, "stamp": frame.stamp_ns}
            entry["annotations"] = build_annotations(detections, teacher.min_score)
            self._journal.set_value(LABEL_SECTION, file_name, entry)

    def _scan_source(self, source: FrameSource, window_length: int) -> Iterator[int]:
        """Store the most difficult frame of each `window_length` frames. Yield the count of frames read."""
        if self._journal.get_value("scanned sources", source.name):
            return
        streams: dict[str, Stream] = {}
        read_counts: dict[str, int] = {}
        frames = source.read_frames(self._student.decode_sizes, create_subsampling_filter())
        for frame in prefetch_items(frame for frame in frames if frame.decoded_image is not SKIPPED_IMAGE):
            camera = frame.camera.image
            read_counts[camera], camera_key = frame.index + 1, f"{source.name} {camera}"
            yield sum(read_counts.values())
            if frame.index < (self._journal.get_value("scanned frames", camera_key) or 0):
                continue
            stream = streams.get(camera) or streams.setdefault(camera, Stream(self._student))
            try:
                prepared_frame = frame.prepare_for_stream(stream)
                detections = stream.process_prepared_frame(prepared_frame)
            except FrameError as error:
                self._record_error(source, frame, error)
                continue
            window_key = f"{camera_key} {frame.index // window_length:09d}"
            difficulty = compute_difficulty(detections, self._student.min_score)
            stored_candidate = self._journal.get_value("candidates", window_key)
            if not stored_candidate or difficulty > stored_candidate["difficulty"]:
                candidate = Candidate(
                    source.get_file_name(frame),
                    source.name,
                    camera,
                    frame.log_time_ns / NANOSECONDS_PER_SECOND,
                    detections.visibility,
                    difficulty,
                    compute_thumbnail(prepared_frame.task.resized_image),
                )
                self._journal.set_value("candidates", window_key, asdict(candidate))
            self._journal.set_value("scanned frames", camera_key, frame.index + 1)

    def _read_pending_frames(
        self,
        sources: Sequence[FrameSource],
        file_names: Sequence[tuple[str, str]],
        section: str,
        context_count: int,
    ) -> Iterator[tuple[FrameSource, BagFrame, list[BagFrame], list[BagFrame]]]:
        """Yield the frames in `file_names` that the journal's `section` lacks, with their context frames."""
        pending_names: dict[str, set[str]] = {}
        for source_name, file_name in file_names:
            if self._journal.get_value(section, file_name) is None:
                pending_names.setdefault(source_name, set()).add(file_name)
        pending_count = sum(map(len, pending_names.values()))
        completed_count = len(file_names) - pending_count
        seconds = {value["file_name"]: value["seconds"] for value in self._journal.read_values("candidates")}

        def read_sources() -> Iterator[tuple[FrameSource, BagFrame, list[BagFrame], list[BagFrame]] | None]:
            """Yield None for each other frame, so that the progress callback can interrupt the search."""
            time_limit, end_count = TimeLimit(self._time_limit.remaining_seconds), 0
            for source in (source for source in sources if source.name in pending_names):
                names = pending_names[source.name]
                end_count += len(names)
                frame_filter = create_selection_filter(
                    (seconds.get(name, 0.0) for name in names), includes_context=context_count > 0
                )
                frames = source.read_frames(FULL_RESOLUTION, frame_filter)
                for frame, previous_frames, next_frames in add_context_frames(frames, context_count):
                    if time_limit.is_exceeded(end_count, pending_count):
                        self.truncated_source_names.add(source.name)
                        break
                    is_pending = (file_name := source.get_file_name(frame)) in names
                    yield (source, frame, previous_frames, next_frames) if is_pending else None
                    names.discard(file_name)
                    if not names:
                        break

        for item in prefetch_items(read_sources()):
            self._on_progress(section, completed_count, len(file_names))
            if item:
                yield item
                completed_count += 1

    def _count_disagreements(self, frame: BagFrame) -> int:
        image = prepare_image(frame)
        candidates = self._teacher.detect_candidates(image)
        labels = candidates[candidates.scores >= self._teacher.min_score]
        return sum(map(len, find_disagreements(labels, self._student(image))))

    def _detect_until_error(self, frames: Iterable[BagFrame]) -> Iterator[Detections]:
        with suppress(FrameError):
            for frame in frames:
                yield self._teacher.detect_candidates(prepare_image(frame))

    def _record_error(self, source: FrameSource, frame: BagFrame, error: FrameError) -> None:
        location = f"{source.path}" if source.is_image else f"{source.path}, frame {frame.index}"
        self.skip_counter.record_error(location, error)
