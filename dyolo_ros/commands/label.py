"""The `dyolo label` subcommand."""

from pathlib import Path
from typing import Annotated

import typer

from dyolo_ros.choices import DEFAULT_LABEL_FRAME_COUNT, Backend
from dyolo_ros.commands import options
from dyolo_ros.commands.console import format_count


def label_recordings(
    inputs: options.RecordingsArgument,
    output_directory: Annotated[
        Path, typer.Option("--out", metavar="DIR", file_okay=False, help="Receives images/ and labels.json.")
    ],
    max_frames: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Select at most this many frames.",
            show_default=f"every image file, and {DEFAULT_LABEL_FRAME_COUNT} frames of the bags and videos",
        ),
    ] = None,
    model: options.ModelOption = "large",
    student_model: Annotated[
        str, typer.Option("--student", help="The fast model, whose errors guide the selection of frames.")
    ] = "default",
    backend: options.BackendOption = Backend.AUTO,
    min_score: options.MinScoreOption = None,
    class_names: options.ClassNamesOption = "",
    context_frame_count: Annotated[
        int,
        typer.Option(
            "--context-frames", min=0, max=5, help="Frames on each side that clean a frame's boxes."
        ),
    ] = 2,
    image_topics: options.CameraOption = None,
    camera_rotations: options.CameraRotationOption = None,
    camera_masks: options.CameraMaskOption = None,
) -> None:
    """Select frames and write a model-labelled COCO dataset. Repeat the command to resume."""
    from dyolo_ros.commands.jobs.labelling import label_inputs

    result = label_inputs(
        inputs,
        output_directory,
        max_frames=max_frames,
        model=model,
        student_model=student_model,
        backend=backend,
        min_score=min_score,
        class_names=class_names,
        context_frame_count=context_frame_count,
        image_topics=image_topics or [],
        rotations=camera_rotations or [],
        mask_paths=camera_masks or [],
    )
    counts = {
        "image": result.image_count,
        "label": result.label_count,
        "ignore region": result.ignore_region_count,
    }
    print(f"{result.label_path}: {', '.join(format_count(count, noun) for noun, count in counts.items())}")
    if result.has_failures:
        raise typer.Exit(1)
