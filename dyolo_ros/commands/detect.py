"""The `dyolo detect` subcommand."""

from pathlib import Path
from typing import Annotated

import typer

from dyolo_ros.choices import Backend, Dehaze
from dyolo_ros.commands import options


def detect_objects(
    inputs: options.InputsArgument,
    json_path: Annotated[
        Path | None, typer.Option("--json", dir_okay=False, help="Write a COCO result list.")
    ] = None,
    output_directory: Annotated[
        Path | None, typer.Option("--save", file_okay=False, help="Write annotated copies to this directory.")
    ] = None,
    model: options.ModelOption = "default",
    dehaze: options.DehazeOption = Dehaze.AUTO,
    backend: options.BackendOption = Backend.AUTO,
    min_score: options.MinScoreOption = None,
    class_min_scores: options.ClassMinScoresOption = "",
    input_size: options.InputSizeOption = None,
    tracking: options.TrackingOption = True,
    class_names: options.ClassNamesOption = "",
    camera_rotations: options.CameraRotationOption = None,
    camera_masks: options.CameraMaskOption = None,
) -> None:
    """Detect road users in images, directories and videos."""
    from dyolo_ros.commands.jobs.detection import DetectionJob
    from dyolo_ros.commands.jobs.input_files import InputFiles, prepare_result_file
    from dyolo_ros.perception.camera_setup import build_camera_setups

    (setup,) = build_camera_setups(1, rotations=camera_rotations or [], mask_paths=camera_masks or [])
    input_files = InputFiles(inputs)
    if not input_files.relative_paths:
        raise typer.Exit(1)
    with options.open_pipeline(
        model,
        dehaze,
        backend,
        min_score,
        class_names,
        class_min_scores=class_min_scores,
        input_size=input_size,
    ) as pipeline:
        if json_path:
            prepare_result_file(json_path, [*input_files.relative_paths, pipeline.model.path])
        job = DetectionJob(
            pipeline,
            input_files,
            setup=setup,
            output_directory=output_directory,
            json_path=json_path,
            tracking=tracking,
        )
        job.run_detection()
    if input_files.failure_count:
        raise typer.Exit(1)
