"""The `dyolo eval` subcommand."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from dyolo_ros.choices import Backend, Dehaze
from dyolo_ros.commands import options
from dyolo_ros.errors import DyoloError

_REPORT_PACKAGES_BY_MODULE = {"faster_coco_eval": "faster-coco-eval", "jinja2": "jinja2"}


def evaluate_models(
    source_path: Annotated[
        Path, typer.Argument(metavar="DATASET_OR_BAG", help="Labelled images, a bag or a video.")
    ],
    json_path: Annotated[
        Path | None, typer.Option("--json", dir_okay=False, help="Write all metrics to this file.")
    ] = None,
    report_path: Annotated[
        Path | None, typer.Option("--report", dir_okay=False, help="Write an HTML report.")
    ] = None,
    models: Annotated[
        list[str] | None, typer.Option("--model", help="A name or an ONNX file; repeat to compare.")
    ] = None,
    dehaze_modes: Annotated[
        list[Dehaze] | None, typer.Option("--dehaze", help="Dehaze before detecting; repeat to compare.")
    ] = None,
    backends: Annotated[list[Backend] | None, typer.Option("--backend", help="Repeat to compare.")] = None,
    min_scores: Annotated[
        list[float] | None,
        typer.Option("--min-score", min=0, max=1, help="For precision and recall; repeat to compare."),
    ] = None,
    class_min_scores: options.ClassMinScoresOption = "",
    input_size: options.InputSizeOption = None,
    tracking: options.TrackingOption = True,
    class_names: Annotated[
        list[str] | None,
        typer.Option(
            help="A model's class names in order, comma-separated. With several models, once for each, or ''."
        ),
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="The data set split, or `all`.", show_default="val, else test")
    ] = None,
    image_topics: options.CameraOption = None,
    camera_rotations: options.CameraRotationOption = None,
    camera_masks: options.CameraMaskOption = None,
    labels: Annotated[
        str | None,
        typer.Option(metavar="TOPIC_OR_FILE", help="A bag's ground truth: a topic or a COCO file."),
    ] = None,
    aliases: Annotated[
        list[str] | None, typer.Option("--alias", metavar="OLD=NEW", help="Score one class as another.")
    ] = None,
    ignored_classes: Annotated[
        list[str] | None,
        typer.Option("--ignore", metavar="CLASS", help="Treat this class's labels as ignore regions."),
    ] = None,
    metric_minimums: Annotated[
        list[str] | None,
        typer.Option(
            "--fail-under", metavar="[METRIC=]VALUE", help="Exit with 3 if AP50, or METRIC, is below VALUE."
        ),
    ] = None,
    max_latency_ms: Annotated[
        float | None,
        typer.Option(
            "--max-latency", metavar="MS", min=0, help="Exit with 3 if the p95 latency is above MS."
        ),
    ] = None,
) -> None:
    """Measure the accuracy and latency of one or more models on a data set, a bag or a video."""
    missing_packages = [name for module, name in _REPORT_PACKAGES_BY_MODULE.items() if not find_spec(module)]
    if missing_packages:
        install_command = f"pip install {' '.join(missing_packages)}"
        raise DyoloError(f"dyolo eval requires the `report` extra: run `{install_command}`")

    from dyolo_ros.commands.jobs.configurations import open_model_evaluations
    from dyolo_ros.commands.jobs.evaluation import EvaluationJob
    from dyolo_ros.evaluation.sources import open_sample_source
    from dyolo_ros.evaluation.thresholds import MetricThresholds

    thresholds = MetricThresholds(metric_minimums or [], max_latency_ms)
    job = EvaluationJob(
        thresholds, aliases or [], ignored_classes or [], json_path=json_path, report_path=report_path
    )
    with (
        open_sample_source(
            source_path,
            split=split,
            cameras=image_topics or [],
            labels=labels,
            rotations=camera_rotations or [],
            mask_paths=camera_masks or [],
        ) as source,
        open_model_evaluations(
            models,
            class_names,
            dehaze_modes,
            backends,
            min_scores,
            tracking=tracking,
            class_min_scores=class_min_scores,
            input_size=input_size,
        ) as evaluations,
    ):
        raise typer.Exit(job.run_evaluation(source, evaluations))
