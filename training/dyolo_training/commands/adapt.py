"""The `dyolo-train adapt` subcommand."""

import time
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from dyolo_ros.choices import Backend
from dyolo_ros.commands import options as runtime_options
from dyolo_training.commands import options

_FRAMES_PER_MINUTE = 25  # `large` labels these in about a sixth of the time, on two CPU cores


def adapt_model(
    inputs: runtime_options.RecordingsArgument,
    run_directory: Annotated[
        Path,
        typer.Option("--run", "--out", file_okay=False, help="The directory for the labels and the model."),
    ] = Path("runs/adapted"),
    minutes: Annotated[float, typer.Option(min=5, max=10_000, help="The time for the whole command.")] = 30,
    base_model: options.BaseModelOption = "default",
    teacher_model: Annotated[
        str, typer.Option("--teacher", help="The model that labels the frames: a name or an ONNX file.")
    ] = "large",
    class_names: Annotated[
        str, typer.Option(help="The teacher's class names in order, comma-separated, if its file has none.")
    ] = "",
    max_frames: Annotated[
        int | None,
        typer.Option(
            min=1, help="Label at most this many frames.", show_default=f"{_FRAMES_PER_MINUTE} per minute"
        ),
    ] = None,
    base_fraction: Annotated[
        float,
        typer.Option(
            min=0, max=1, help="The share of the base weights in the result. More forgets and gains less."
        ),
    ] = 0.6,
    backend: runtime_options.BackendOption = Backend.AUTO,
    image_topics: runtime_options.CameraOption = None,
    camera_rotations: runtime_options.CameraRotationOption = None,
    camera_masks: runtime_options.CameraMaskOption = None,
    overrides: options.OverridesOption = None,
    precision: options.PrecisionOption = "auto",
) -> None:
    """Adapt a detector to unlabelled recordings, and export it. Repeat the command to resume."""
    start_time = time.monotonic()  # before the slow imports

    from dyolo_ros.commands.jobs.labelling import label_inputs
    from dyolo_training.adaptation.run import AdaptationRun
    from dyolo_training.adaptation.splits import VALIDATION_FILE

    run = AdaptationRun(base_model, run_directory, minutes, overrides or [], start_time)
    labelling = run.label_recordings(
        partial(
            label_inputs,
            inputs,
            max_frames=max_frames or round(_FRAMES_PER_MINUTE * minutes),
            model=teacher_model,
            student_model=base_model,
            backend=backend,
            class_names=class_names,
            context_frame_count=0,
            image_topics=image_topics or [],
            rotations=camera_rotations or [],
            mask_paths=camera_masks or [],
        )
    )
    run.train_and_export(labelling.label_path, base_fraction, precision)
    _print_comparison(labelling.label_path.parent / VALIDATION_FILE, [base_model, str(run.model_path)])
    print(
        f"These figures measure agreement with the teacher, {teacher_model}, on held-out parts of the "
        "recordings. They do not measure accuracy: an error that the teacher also makes counts as correct.\n"
        f"The adapted model is {run.model_path}"
    )
    if labelling.has_failures:
        raise typer.Exit(1)


def _print_comparison(dataset_path: Path, models: list[str]) -> None:
    """Print the tables of `dyolo eval` for `models`. OpenVINO runs them, since it builds no engines."""
    from dyolo_ros.commands.jobs.configurations import open_model_evaluations
    from dyolo_ros.commands.jobs.evaluation import EvaluationJob
    from dyolo_ros.evaluation.sources import open_sample_source
    from dyolo_ros.evaluation.thresholds import MetricThresholds

    job = EvaluationJob(MetricThresholds([], None), [], [], json_path=None, report_path=None)
    with (
        open_sample_source(dataset_path) as source,
        open_model_evaluations(models, None, None, [Backend.OPENVINO], None, tracking=False) as evaluations,
    ):
        job.run_evaluation(source, evaluations)
