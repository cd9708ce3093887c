"""Run from the repository root: python -m benchmarks.nodes --peer VENV."""

import os
import shutil
import sys
import tempfile
from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.common.frames import Encoding, load_street_frames, serialize_frames
from benchmarks.nodes.footprint import measure_footprint
from benchmarks.nodes.harness import BenchmarkHarness
from benchmarks.nodes.latency import compare_latency
from benchmarks.nodes.pipelining import measure_pipelining
from benchmarks.nodes.scaling import measure_scaling
from benchmarks.nodes.startup import compare_startup_time
from benchmarks.nodes.targets import (
    create_baseline_target,
    create_dyolo_target,
    create_simulated_backend_target,
)
from benchmarks.nodes.throughput import compare_throughput
from demo.node import create_loopback_environment
from dyolo_ros.commands.console import print_stderr
from dyolo_ros.commands.entry_point import run_application
from dyolo_ros.commands.options import parse_size
from dyolo_ros.errors import InputError
from dyolo_ros.ros.context import open_ros_context
from dyolo_ros.ros.malloc_tuning import MMAP_THRESHOLD_BYTES, TRIM_THRESHOLD_BYTES

# `dyolo node` tunes malloc to reuse freed frame buffers. All other processes get the same settings.
_MALLOC_ENVIRONMENT = {
    "MALLOC_MMAP_THRESHOLD_": str(MMAP_THRESHOLD_BYTES),
    "MALLOC_TRIM_THRESHOLD_": str(TRIM_THRESHOLD_BYTES),
}

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


class Measurement(str, Enum):
    """The values of `--row`."""

    LATENCY = "latency"
    THROUGHPUT = "cameras"
    STARTUP = "start"
    MEMORY = "memory"
    SCALING = "scaling"
    PIPELINING = "pipelining"


@app.command()
def run_node_benchmarks(
    baseline_environment: Annotated[
        Path | None, typer.Option("--peer", help="A virtual environment with ultralytics, onnx and openvino.")
    ] = None,
    requested_measurements: Annotated[
        list[Measurement] | None, typer.Option("--row", help="Run only this measurement. May be repeated.")
    ] = None,
    size_text: Annotated[str, typer.Option("--size", help="The frame size, as WIDTHxHEIGHT.")] = "1920x1080",
    encoding: Encoding = Encoding.BGR8,
    frame_rate: Annotated[float, typer.Option("--rate", min=1, help="Frames per second per camera.")] = 30,
    frame_count: Annotated[
        int, typer.Option("--frames", min=1, help="Timed frames per node, for --row latency.")
    ] = 300,
    camera_count: Annotated[
        int, typer.Option("--cameras", min=1, help="The number of cameras, for --row cameras and pipelining.")
    ] = 4,
    round_count: Annotated[
        int, typer.Option("--rounds", min=1, help="Rounds per node, for --row cameras, start and pipelining.")
    ] = 5,
    duration_seconds: Annotated[
        float,
        typer.Option("--seconds", min=0.5, help="A round's duration, except for --row latency and start."),
    ] = 3,
    node_parameters: Annotated[
        list[str] | None,
        typer.Option("--parameter", "-p", help="NAME:=VALUE for `dyolo node`. May be repeated."),
    ] = None,
) -> None:
    """Compare `dyolo node` with a minimal Ultralytics node, interleaved, over DDS on loopback."""
    measurements = set(requested_measurements or Measurement)
    comparisons = measurements - {Measurement.MEMORY, Measurement.SCALING, Measurement.PIPELINING}
    if comparisons and not baseline_environment:
        row_names = ", ".join(sorted(comparison.value for comparison in comparisons))
        raise InputError(f"--peer is required for --row {row_names}")
    size = parse_size(size_text)
    if size.width % 2 or size.height % 2:
        raise InputError(f"--size must have an even width and height, got {size_text}")
    frames = serialize_frames(load_street_frames(size, 40), encoding)
    dyolo_target = create_dyolo_target(node_parameters or ())
    os.environ.update(create_loopback_environment())
    working_directory = Path(tempfile.mkdtemp(prefix="dyolo-nodes-"))  # kept after a failure, for its logs
    print(f"{size_text} {encoding.value} at {frame_rate:g} Hz, on {len(os.sched_getaffinity(0))} cores")
    with open_ros_context():
        harness = BenchmarkHarness(frames, frame_rate, working_directory)
        print_stderr("Warming the model caches")
        with harness.run_target(dyolo_target):
            pass
        if Measurement.MEMORY in measurements:
            measure_footprint(harness, dyolo_target, duration_seconds)
        if Measurement.SCALING in measurements:
            measure_scaling(harness, dyolo_target, duration_seconds)
        if Measurement.PIPELINING in measurements:
            measure_pipelining(
                harness,
                create_simulated_backend_target(node_parameters or ()),
                camera_count=camera_count,
                round_count=round_count,
                duration_seconds=duration_seconds,
            )
        if baseline_environment and comparisons:
            print_stderr("Exporting the baseline model")
            parameters = dict(parameter.partition(":=")[::2] for parameter in node_parameters or ())
            baseline_target, description = create_baseline_target(
                baseline_environment, working_directory, parameters.get("model", "default")
            )
            print(f"The baseline is {description}")
            if Measurement.LATENCY in measurements:
                compare_latency(harness, dyolo_target, baseline_target, frame_count)
            if Measurement.THROUGHPUT in measurements:
                compare_throughput(
                    harness,
                    dyolo_target,
                    baseline_target,
                    camera_count=camera_count,
                    round_count=round_count,
                    duration_seconds=duration_seconds,
                )
            if Measurement.STARTUP in measurements:
                compare_startup_time(harness, dyolo_target, baseline_target, round_count)
    shutil.rmtree(working_directory)


if __name__ == "__main__":
    if not _MALLOC_ENVIRONMENT.keys() <= os.environ.keys():  # malloc reads them only at process start
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], {**_MALLOC_ENVIRONMENT, **os.environ})
    run_application(app)
