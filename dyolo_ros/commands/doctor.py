"""The `dyolo doctor` subcommand."""

from pathlib import Path
from typing import Annotated

import typer

from dyolo_ros.choices import DEFAULT_GROUND_FRAME, Backend
from dyolo_ros.commands.options import BackendOption, CameraMaskOption, CameraRotationOption, ModelOption
from dyolo_ros.errors import InputError


def check_installation(
    image_topics: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TOPIC]...", help="Image topics. The default is every discovered one."),
    ] = None,
    model: ModelOption = "default",
    backend: BackendOption = Backend.AUTO,
    camera_rotations: CameraRotationOption = None,
    camera_masks: CameraMaskOption = None,
    ground_frame: Annotated[
        str, typer.Option(help="The TF frame from which rotations are taken.")
    ] = DEFAULT_GROUND_FRAME,
    duration_seconds: Annotated[
        float, typer.Option("--seconds", min=0.1, max=600, help="How long to subscribe to the cameras.")
    ] = 3.0,
    gpu_report_path: Annotated[
        Path | None,
        typer.Option(
            "--gpu-report",
            metavar="FILE.json",
            help="Instead of the other checks, build, check and time every shipped model on the GPU.",
        ),
    ] = None,
) -> None:
    """Check the installation, the GPU and the cameras, and suggest fixes. An error gives exit code 1."""
    from dyolo_ros.commands.jobs.health_checks import run_health_checks
    from dyolo_ros.ros.diagnostics.status import Severity

    if (camera_rotations or camera_masks) and not image_topics:
        raise InputError("--camera-rotation and --camera-mask require the image topics, in the same order")
    if gpu_report_path:
        from dyolo_ros.commands.jobs.gpu_report import write_gpu_report

        statuses = write_gpu_report(gpu_report_path)
    else:
        statuses = run_health_checks(
            model,
            backend,
            image_topics or [],
            duration_seconds,
            rotations=camera_rotations or [],
            mask_paths=camera_masks or [],
            ground_frame=ground_frame,
        )
    max_severity = Severity.OK
    for component, status in statuses:
        print(f"{status.severity.name:<5}  {component}: {status.message}", flush=True)
        max_severity = max(max_severity, status.severity)
    if max_severity is Severity.ERROR:
        raise typer.Exit(1)
