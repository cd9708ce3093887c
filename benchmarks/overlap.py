"""Measures how well `detect`, `replay`, `eval` and `label` overlap decoding with inference.

Run from the repository root: python -m benchmarks.overlap. A command's marginal time per frame is compared
with a lower bound: the CPU time of decoding and of inference, measured separately, per core.
"""

import os
import statistics
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, redirect_stderr, redirect_stdout
from functools import partial
from io import StringIO
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from benchmarks.common.frames import load_street_frames
from benchmarks.common.input_files import decode_input_frames, write_inputs
from dyolo_ros import Pipeline
from dyolo_ros.commands.console import print_table
from dyolo_ros.commands.main import app
from dyolo_ros.evaluation.metrics.average_precision import MIN_SCORE
from dyolo_ros.imaging.image import Image, parse_image_size
from dyolo_ros.labelling.teacher import Teacher

SHORT_FRAME_COUNT, LONG_FRAME_COUNT, ROUND_COUNT = 24, 96, 3
_REFERENCE_FRAME_COUNT = 32  # for the lower bound


class Case(NamedTuple):
    """A `dyolo` command on one input of `write_inputs`, and the inference that it needs per frame."""

    command: str
    input_name: str
    options: str
    infer: Callable[[Image], object]
    inferred_fraction: float = 1.0  # of the decoded frames


def create_cases(pipeline: Pipeline, teacher: Teacher) -> list[Case]:
    """Return the cases. `label` gets a small teacher, which leaves less time to hide its other work."""
    label_options = f"--out {{output}}/out --model {teacher.model.name} --context-frames 0"
    return [
        *(Case("detect", name, "--json {output}/out.json", pipeline) for name in ("images", "h264.mp4")),
        *(Case("replay", name, "--out {output}/out", pipeline) for name in ("jpeg-bag", "h264-bag")),
        Case("eval", "dataset", "", partial(pipeline, min_score=MIN_SCORE)),
        Case("eval", "h264-bag", "", pipeline),
        Case("label", "images", label_options, teacher.detect_candidates),
        # The scan takes every second frame at 25 Hz.
        Case("label", "h264-bag", f"{label_options} --max-frames 1", pipeline, inferred_fraction=0.5),
    ]


def measure_command_seconds(case: Case, input_directory: Path) -> float:
    """Run the command of `case` on its input in `input_directory`, and return its wall-clock time."""
    with (
        tempfile.TemporaryDirectory() as output_directory,
        redirect_stdout(StringIO()),
        redirect_stderr(StringIO()) as stderr,
    ):
        options = [token.format(output=output_directory) for token in case.options.split()]
        start_time = time.perf_counter()
        if app([case.command, str(input_directory / case.input_name), *options], standalone_mode=False):
            raise RuntimeError(stderr.getvalue())
        return time.perf_counter() - start_time


def measure_cpu_seconds(items: Iterable[object]) -> float:
    """Return the CPU time per item at the start of the lazy iterable `items`, summed over all threads."""
    start_time = time.process_time()
    item_count = sum(1 for _ in islice(items, _REFERENCE_FRAME_COUNT))
    return (time.process_time() - start_time) / item_count


def measure_overlap(
    case: Case, directory: Path, pipeline: Pipeline, frames: Sequence[Image]
) -> tuple[float, float]:
    """Return the command's marginal seconds per frame, and the ratio of that to its lower bound."""
    short_directory, long_directory = directory / str(SHORT_FRAME_COUNT), directory / str(LONG_FRAME_COUNT)
    extra_seconds = measure_command_seconds(case, long_directory)
    extra_seconds -= measure_command_seconds(case, short_directory)
    frame_seconds = extra_seconds / (LONG_FRAME_COUNT - SHORT_FRAME_COUNT)
    cpu_seconds = case.inferred_fraction * measure_cpu_seconds(map(case.infer, cycle(frames)))
    cpu_seconds += measure_cpu_seconds(
        decode_input_frames(long_directory / case.input_name, pipeline.decode_sizes)
    )
    return frame_seconds, frame_seconds * len(os.sched_getaffinity(0)) / cpu_seconds


def main(
    size: Annotated[str, typer.Option(help="The frame size, as WIDTHxHEIGHT.")] = "1920x1080",
    command: Annotated[list[str] | None, typer.Option(help="Run only this command. May be repeated.")] = None,
) -> None:
    """Compare each command's time per frame with the CPU time of decoding and inference."""
    frames, rows = load_street_frames(parse_image_size("--size", size), 16), []
    with (
        Pipeline() as pipeline,
        closing(Teacher(lambda input_size: Pipeline(input_size=input_size))) as teacher,
        tempfile.TemporaryDirectory() as directory_name,
    ):
        directory = Path(directory_name)
        for frame_count in (SHORT_FRAME_COUNT, LONG_FRAME_COUNT):
            write_inputs(directory / str(frame_count), frames, frame_count)
        for case in create_cases(pipeline, teacher):
            if command and case.command not in command:
                continue
            measure_command_seconds(case, directory / str(SHORT_FRAME_COUNT))  # executes the lazy imports
            results = [measure_overlap(case, directory, pipeline, frames) for _ in range(ROUND_COUNT)]
            frame_seconds, ratio = map(statistics.median, zip(*results, strict=True))
            rows.append([case.command, case.input_name, f"{1000 * frame_seconds:.1f}", f"{ratio - 1:+.0%}"])
    print_table(["Command", "Input", "ms per frame", "Over the lower bound"], rows, title=size)


if __name__ == "__main__":
    typer.run(main)
