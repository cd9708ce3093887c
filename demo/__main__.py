"""The command line of `python -m demo`."""

from pathlib import Path
from typing import Annotated

import typer

from dyolo_ros.commands.entry_point import run_application
from dyolo_ros.ros.context import require_ros

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

NodeParametersOption = Annotated[
    list[str] | None,
    typer.Option("--param", "-p", metavar="NAME:=VALUE", help="A parameter of the node. May be repeated."),
]


@app.command("street")
def run_street_demo(
    output_directory: Annotated[Path, typer.Option("--out", help="The output directory.")] = Path(
        "demo-output"
    ),
    max_frame_count: Annotated[
        int | None, typer.Option("--frames", min=1, help="The maximum number of frames to publish.")
    ] = None,
    node_parameters: NodeParametersOption = None,
) -> None:
    """Publish a street video with synthetic fog to the node, and write an annotated video and a summary."""
    require_ros()
    from demo.street import play_street_clip

    play_street_clip(output_directory, node_parameters or [], max_frame_count)


@app.command("images")
def run_images_demo(
    image_directory: Path,
    json_path: Annotated[Path, typer.Option("--json", help="The COCO result list to write.")],
    node_parameters: NodeParametersOption = None,
) -> None:
    """Publish a directory of images to the node, without tracking, and write its detections as JSON."""
    require_ros()
    from demo.images import play_images

    play_images(image_directory, json_path, node_parameters or [])


if __name__ == "__main__":
    run_application(app)
