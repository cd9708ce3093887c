"""The `dyolo dehaze` subcommand."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dyolo_ros.choices import Backend
from dyolo_ros.commands import options

if TYPE_CHECKING:
    from dyolo_ros.imaging.image import Image
    from dyolo_ros.imaging.image_decoder import DecodedImage


def dehaze_files(
    inputs: options.InputsArgument,
    output_directory: Annotated[
        Path, typer.Option("--save", file_okay=False, help="The output directory for PNG and MP4 files.")
    ],
    model: Annotated[str, typer.Option(help="A dehazer from `dyolo models`, or an ONNX file.")] = "aod-net",
    backend: options.BackendOption = Backend.AUTO,
) -> None:
    """Dehaze images, directories and videos at full resolution."""
    from dyolo_ros.commands.jobs.input_files import InputFiles
    from dyolo_ros.commands.termination import DeferredTermination
    from dyolo_ros.imaging.media_files import VideoReader, open_video_writer, write_image
    from dyolo_ros.perception.inference.dehazer import Dehazer

    def save_image(path: Path, decoded_image: "DecodedImage") -> None:
        write_image(output_paths[path], dehazer(decoded_image.image))
        completed_paths.append(path)

    def save_video(video: VideoReader, frames: Iterable["Image"]) -> None:
        with open_video_writer(output_paths[video.path], video.frame_rate) as write_frame:
            for frame in frames:
                write_frame(dehazer(frame))
        completed_paths.append(video.path)

    input_files = InputFiles(inputs)
    if not input_files.relative_paths:
        raise typer.Exit(1)
    completed_paths: list[Path] = []
    with closing(Dehazer(model, backend=backend.value)) as dehazer, DeferredTermination() as termination:
        output_paths = input_files.prepare_output_paths(output_directory, lambda _: ".png")
        input_files.process_files(save_image, save_video, termination)
    print(f"{len(completed_paths)} of {len(output_paths)} files dehazed into {output_directory}")
    if input_files.failure_count:
        raise typer.Exit(1)
