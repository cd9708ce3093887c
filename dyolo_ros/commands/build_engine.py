"""The `dyolo build-engine` subcommand."""

from typing import Annotated

import typer

from dyolo_ros.choices import Backend, Dehaze
from dyolo_ros.commands.options import ClassNamesOption, ModelOption, open_pipeline
from dyolo_ros.errors import InputError


def build_engines(
    model: ModelOption = "default",
    class_names: ClassNamesOption = "",
    backend: Annotated[
        Backend, typer.Option(metavar="[tensorrt|tensorrt-int8]", help="The backend that the node will use.")
    ] = Backend.TENSORRT,
    camera_count: Annotated[
        int,
        typer.Option("--cameras", min=1, help="The node's number of cameras, which sets the batch sizes."),
    ] = 1,
    input_sizes: Annotated[
        list[str] | None,
        typer.Option(
            "--input-size",
            metavar="WIDTHxHEIGHT",
            help="An input size to build; repeat for more.",
            show_default="the model's own",
        ),
    ] = None,
) -> None:
    """Build, validate and cache a model's TensorRT engines, so that the node does not build them at start."""
    from dyolo_ros.backends.cache import create_cache_directory
    from dyolo_ros.model_files.input_sizes import parse_input_size

    if backend not in (Backend.TENSORRT, Backend.TENSORRT_INT8):
        raise InputError(f"--backend must be tensorrt or tensorrt-int8 to build engines, got {backend}")
    sizes: list[str | None] = [str(parse_input_size(text)) for text in input_sizes or []]
    cache_directory = create_cache_directory("tensorrt")  # if read-only, fail before a build of minutes
    for size in sizes or [None]:
        with open_pipeline(
            model, Dehaze.AUTO, backend, class_names=class_names, camera_count=camera_count, input_size=size
        ) as pipeline:
            name = f"{pipeline.model.name} at {size}" if size else pipeline.model.name
            runner_description = f"{pipeline.runner.precision.upper()} on {pipeline.runner.device}"
            batch_description = (
                f" in batches of up to {pipeline.batch_size}" if pipeline.batch_size > 1 else ""
            )
            print(f"{name}: {runner_description}{batch_description}, cached in {cache_directory}")
