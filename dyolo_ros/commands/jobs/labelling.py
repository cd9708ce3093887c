"""The implementation of `dyolo label`, which other commands can call as a function."""

import logging
import math
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

from dyolo_ros.bags.reader import BagReader
from dyolo_ros.bags.storage.file_discovery import is_bag
from dyolo_ros.choices import DEFAULT_LABEL_FRAME_COUNT, Backend, Dehaze
from dyolo_ros.commands.console import create_progress_bar
from dyolo_ros.commands.jobs.input_files import OUTPUT_MARKER_FILE, InputFiles
from dyolo_ros.commands.options import open_pipeline
from dyolo_ros.commands.termination import DeferredTermination
from dyolo_ros.errors import InputError
from dyolo_ros.labelling import coco_output
from dyolo_ros.labelling.journal import open_journal
from dyolo_ros.labelling.labeller import Labeller
from dyolo_ros.labelling.sources import FrameSource, SetupBuilder, create_bag_source, create_file_source
from dyolo_ros.labelling.teacher import Teacher
from dyolo_ros.perception.camera_setup import build_camera_setups

logger = logging.getLogger(__name__)


class LabellingResult(NamedTuple):
    label_path: Path
    image_count: int
    label_count: int
    ignore_region_count: int
    has_failures: bool  # whether a file or a frame was unreadable


def label_inputs(
    inputs: Sequence[Path],
    output_directory: Path,
    *,
    max_frames: int | None = None,
    model: str = "large",
    student_model: str = "default",
    backend: Backend = Backend.AUTO,
    min_score: float | None = None,
    class_names: str = "",
    context_frame_count: int = 2,
    image_topics: Sequence[str] = (),
    rotations: Sequence[int] = (),
    mask_paths: Sequence[str] = (),
    timeout_seconds: float = math.inf,
) -> LabellingResult:
    """Write a model-labelled COCO dataset to `output_directory`, or resume an interrupted run there.

    Args:
        inputs: Bags, videos, images and directories.
        output_directory: Receives images/ and labels.json.
        max_frames: The maximum image count. None labels every image file, and `DEFAULT_LABEL_FRAME_COUNT`
            frames of the bags and videos.
        model: The teacher, whose boxes become labels.
        student_model: The fast model, whose errors guide the selection of frames.
        backend: The backend of both models.
        min_score: The minimum score of a label. None selects the teacher's threshold.
        class_names: The teacher's comma-separated class names, if its file has none.
        context_frame_count: The number of earlier and of later frames that clean each frame's boxes.
        image_topics: The cameras of each bag. Empty selects all.
        rotations: Per camera, as for `build_camera_setups`.
        mask_paths: Per camera, likewise.
        timeout_seconds: The time limit, as for `Labeller`.

    Raises:
        InputError: No frame could be labelled, or `output_directory` has other or edited content.
        TerminationRequest: A signal interrupted the run, and the finished labels were written.
    """
    label_path = output_directory / coco_output.LABEL_FILE_NAME
    build_setups = partial(build_camera_setups, rotations=rotations, mask_paths=mask_paths)
    with ExitStack() as stack:
        bags = [stack.enter_context(BagReader(path)) for path in dict.fromkeys(inputs) if is_bag(path)]
        input_files = InputFiles([path for path in inputs if not is_bag(path)])
        sources = _create_sources(bags, input_files, image_topics, build_setups)
        open_teacher = partial(open_pipeline, model, Dehaze.AUTO, backend, min_score, class_names)
        teacher = stack.enter_context(closing(Teacher(lambda size: open_teacher(input_size=size))))
        student = stack.enter_context(open_pipeline(student_model, Dehaze.AUTO, backend))
        settings = {
            "its inputs": [
                [source.name, source.frame_count, _get_file_size(source.path)] for source in sources
            ],
            "--model": [teacher.model.name, _get_file_size(teacher.model.path), class_names],
            "--student": student.model.name,
            "--max-frames": max_frames,
            "--min-score": teacher.min_score,
            "--context-frames": context_frame_count,
            "its camera options": [*image_topics, *rotations, *mask_paths],
        }
        journal = stack.enter_context(open_journal(output_directory, settings))
        coco_output.validate_labels_unedited(label_path, journal)
        (output_directory / OUTPUT_MARKER_FILE).touch()
        termination = stack.enter_context(DeferredTermination())
        progress_bar = stack.enter_context(create_progress_bar())
        task_id = progress_bar.add_task("")

        def show_progress(description: str, completed_count: int, total_count: int) -> None:
            progress_bar.update(
                task_id, description=description, completed=completed_count, total=total_count
            )
            termination.raise_if_requested()

        labeller = Labeller(teacher, student, journal, show_progress, timeout_seconds)
        try:
            file_names = [
                (source.name, source.name) for source in sources if source.is_image and not max_frames
            ]
            recordings = [source for source in sources if max_frames or not source.is_image]
            selected_frames = labeller.select_frames(recordings, max_frames or DEFAULT_LABEL_FRAME_COUNT)
            file_names += [(candidate.source_name, candidate.file_name) for candidate in selected_frames]
            image_directory = output_directory / coco_output.IMAGE_DIRECTORY_NAME
            labeller.label_frames(sources, file_names, image_directory, context_frame_count)
        finally:
            content = coco_output.write_label_file(
                label_path, journal, teacher.model.name, teacher.model.metadata.class_names
            )
    skip_counter = labeller.skip_counter
    if timeout_seconds and (truncated_count := len(labeller.truncated_source_names)):
        logger.warning("the time limit truncated or skipped %d of %d inputs", truncated_count, len(sources))
    if not content["images"]:
        raise InputError(f"no frame could be labelled; {skip_counter}")
    for warning in filter(
        None, [*(text for bag in bags for text in bag.corruption_warnings.values()), skip_counter]
    ):
        logger.warning("%s", warning)
    ignored_count = sum(annotation["iscrowd"] for annotation in content["annotations"])
    has_failures = any(
        [input_files.failure_count, skip_counter.unreadable, *(bag.has_checksum_errors for bag in bags)]
    )
    label_count = len(content["annotations"]) - ignored_count
    return LabellingResult(label_path, len(content["images"]), label_count, ignored_count, has_failures)


def _create_sources(
    bags: Sequence[BagReader],
    input_files: InputFiles,
    image_topics: Sequence[str],
    build_setups: SetupBuilder,
) -> list[FrameSource]:
    """Return a source for each bag and readable file. Bags with the same name are numbered."""
    names = [bag.path.resolve().name for bag in bags]
    names = [name if names.count(name) == 1 else f"{name}-{index}" for index, name in enumerate(names, 1)]
    sources = [
        create_bag_source(bag, name, image_topics, build_setups)
        for bag, name in zip(bags, names, strict=True)
    ]
    setups = build_setups(1) if input_files.relative_paths else []
    for path, relative_path in input_files.relative_paths.items():
        try:
            sources.append(create_file_source(path, relative_path.as_posix(), setups[0]))
        except InputError as error:
            input_files.record_failure(error)
    if not sources:
        raise InputError("expected at least one readable bag, video or image")
    return sources


def _get_file_size(path: Path) -> int | None:
    return path.stat().st_size if path.is_file() else None
