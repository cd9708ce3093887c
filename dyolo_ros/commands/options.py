"""Arguments and options that several subcommands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dyolo_ros.choices import Backend, Dehaze

if TYPE_CHECKING:
    from dyolo_ros.imaging.image import ImageSize
    from dyolo_ros.perception.pipeline import Pipeline

InputsArgument = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="Images, directories or videos.", readable=False)
]
RecordingsArgument = Annotated[
    list[Path],
    typer.Argument(metavar="INPUT...", help="Bags, videos, images or directories.", readable=False),
]
ModelOption = Annotated[str, typer.Option("--model", help="A name from `dyolo models`, or an ONNX file.")]
DehazeOption = Annotated[
    Dehaze,
    typer.Option("--dehaze", help="Dehaze before detecting. `auto` does so where the model benefits."),
]
BackendOption = Annotated[
    Backend, typer.Option("--backend", help="`auto` is TensorRT with an NVIDIA GPU, and OpenVINO without.")
]
MinScoreOption = Annotated[
    float | None,
    typer.Option(
        "--min-score", min=0, max=1, help="The minimum score of a detection.", show_default="the model's own"
    ),
]
ClassMinScoresOption = Annotated[
    str,
    typer.Option(
        "--class-min-scores",
        metavar="CLASS=SCORE,...",
        help="Thresholds that replace --min-score for some classes, as in person=0.4,bus=0.2.",
    ),
]
InputSizeOption = Annotated[
    str | None,
    typer.Option(
        "--input-size",
        metavar="WIDTHxHEIGHT",
        help="The network's input size, in multiples of 32.",
        show_default="by the frame's aspect ratio",
    ),
]
TrackingOption = Annotated[
    bool, typer.Option("--tracking/--no-tracking", help="Assign track ids to the objects in a stream.")
]
ClassNamesOption = Annotated[
    str,
    typer.Option(
        "--class-names", help="The model's class names in order, comma-separated, if its file has none."
    ),
]
CameraOption = Annotated[
    list[str] | None,
    typer.Option("--camera", metavar="TOPIC", help="An image topic; repeat for more.", show_default="all"),
]
CameraRotationOption = Annotated[
    list[int] | None,
    typer.Option(
        "--camera-rotation",
        metavar="DEGREES",
        help="Per camera, the clockwise rotation that makes its image upright: 0, 90, 180 or 270.",
        show_default="from TF",
    ),
]
CameraMaskOption = Annotated[
    list[str] | None,
    typer.Option(
        "--camera-mask", metavar="IMAGE", help="Per camera, an image whose black pixels are ignored."
    ),
]


def parse_size(text: str) -> "ImageSize":
    """Parse the value of `--size`, which is WIDTHxHEIGHT."""
    from dyolo_ros.imaging.image import parse_image_size, validate_image_size

    size = parse_image_size("--size", text)
    validate_image_size(size)
    return size


def open_pipeline(
    model: str,
    dehaze: Dehaze,
    backend: Backend,
    min_score: float | None = None,
    class_names: str = "",
    camera_count: int = 1,
    class_min_scores: str = "",
    input_size: str | None = None,
) -> "Pipeline":
    """Create a `Pipeline` from the values of the shared options. `class_names` is comma-separated."""
    from dyolo_ros.perception.pipeline import Pipeline

    names = [name.strip() for name in class_names.split(",") if name.strip()]
    return Pipeline(
        model,
        dehaze=dehaze,
        backend=backend,
        min_score=min_score,
        class_min_scores=class_min_scores,
        class_names=names,
        input_size=input_size,
        cameras=camera_count,
    )
