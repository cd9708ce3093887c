"""The `dyolo-train quantise` subcommand."""

from typing import Annotated

import typer

from dyolo_training.commands import options


def quantise_model(
    model: Annotated[str, typer.Argument(help="An exported model of the default network.")],
    data_directory: options.DataOption,
    frame_count: Annotated[
        int, typer.Option("--frames", min=1, help="Training samples to calibrate on.")
    ] = 200,
) -> None:
    """Write OpenVINO's INT8 graph and TensorRT's INT8 scales, calibrated on the model's training data."""
    from dyolo_training.quantisation.int8_files import write_int8_files

    write_int8_files(model, data_directory, frame_count)
