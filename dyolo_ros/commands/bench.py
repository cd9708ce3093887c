"""The `dyolo bench` subcommand."""

import json
from contextlib import ExitStack
from itertools import islice, product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dyolo_ros.choices import Backend, Dehaze
from dyolo_ros.commands import options
from dyolo_ros.commands.console import print_error, print_stderr, print_table

if TYPE_CHECKING:
    from dyolo_ros.imaging.image import Image

_MAX_TOTAL_PIXELS = 100_000_000  # of all distinct frames in memory


def run_benchmark(
    inputs: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[INPUT...]", help="Frames to time. The default is synthetic test images."),
    ] = None,
    size: Annotated[str, typer.Option(help="Resize the frames to this size before timing.")] = "1280x720",
    frame_count: Annotated[
        int, typer.Option("--frames", min=1, max=1_000_000, help="The number of frames to time.")
    ] = 200,
    baseline_environment: Annotated[
        Path | None,
        typer.Option("--peer", help="A Python environment with ultralytics, to time in alternation."),
    ] = None,
    json_path: Annotated[
        Path | None, typer.Option("--json", dir_okay=False, help="Also write the results to this file.")
    ] = None,
    model: options.ModelOption = "default",
    dehaze: options.DehazeOption = Dehaze.AUTO,
    backend: options.BackendOption = Backend.AUTO,
    min_score: options.MinScoreOption = None,
    class_min_scores: options.ClassMinScoresOption = "",
    input_size: options.InputSizeOption = None,
    class_names: options.ClassNamesOption = "",
) -> None:
    """Measure the latency from frame to boxes, by stage and against Ultralytics' detectors."""
    from dyolo_ros.commands.jobs.input_files import prepare_result_file
    from dyolo_ros.evaluation.benchmark.baseline import (
        RUNTIMES_BY_BACKEND,
        BaselineError,
        open_baseline,
        select_networks,
    )
    from dyolo_ros.evaluation.benchmark.timing import (
        BenchmarkTarget,
        create_pipeline_target,
        run_interleaved_benchmark,
    )
    from dyolo_ros.files import write_atomically

    frames = _load_frames(inputs or [], size, frame_count)
    with ExitStack() as stack:
        pipeline = stack.enter_context(
            options.open_pipeline(
                model,
                dehaze,
                backend,
                min_score,
                class_names,
                class_min_scores=class_min_scores,
                input_size=input_size,
            )
        )
        if json_path:
            prepare_result_file(json_path, [*(inputs or []), pipeline.model.path])
        pipeline_target = create_pipeline_target(pipeline, frames)
        baselines: dict[tuple[str, str], BenchmarkTarget] = {}  # by runtime and network, as is `errors`
        errors = {}
        if baseline_environment:
            runtimes = RUNTIMES_BY_BACKEND[pipeline.runner.backend]
            for runtime, network in product(runtimes, select_networks(pipeline.model.name)):
                print_stderr(f"Starting {network} on {runtime}")
                try:
                    baselines[runtime, network] = stack.enter_context(
                        open_baseline(baseline_environment, runtime, network, frames)
                    )
                except BaselineError as error:
                    errors[runtime, network] = error
        latencies = run_interleaved_benchmark(
            [pipeline_target, *baselines.values()], distinct_frame_count=len(frames), frame_count=frame_count
        )

    stage_latencies = latencies[pipeline_target.name]
    rows = [
        [stage, f"{latency.p50_ms:.2f}", f"{latency.p99_ms:.2f}", ""]
        for stage, latency in stage_latencies.items()
    ]
    speedups: dict[str, float] = {}  # against the fastest network of each runtime
    for (runtime, _), baseline in baselines.items():
        latency = latencies[baseline.name]["total"]
        speedup = latency.p50_ms / stage_latencies["total"].p50_ms
        speedups[runtime] = min(speedup, speedups.get(runtime, speedup))
        rows.append([baseline.name, f"{latency.p50_ms:.2f}", f"{latency.p99_ms:.2f}", f"{speedup:.2f}x"])
    rows += [[f"Ultralytics {network}, {runtime}", "failed", "", ""] for runtime, network in errors]
    print(f"{pipeline_target.name}: {frame_count} frames of {size}")
    print_table(["Stage or peer", "p50 ms", "p99 ms", "Our speed-up" if baselines else ""], rows)
    if speedups:
        summary = ", ".join(f"{speedup:.2f}x on {runtime}" for runtime, speedup in speedups.items())
        print(f"Against the fastest peer: {summary}")
    if json_path:
        error_messages = {runtime: str(error) for (runtime, _), error in errors.items()}
        results = {
            "size": size,
            "frames": frame_count,
            "latency": latencies,
            "speedups": speedups,
            "failed_peers": error_messages,
        }
        with write_atomically(json_path) as temporary_path:
            temporary_path.write_text(json.dumps(results, default=vars, indent=2))
    for baseline_error in errors.values():
        print_error(baseline_error)
    if errors:
        raise typer.Exit(1)


def _load_frames(inputs: list[Path], size_text: str, max_frame_count: int) -> "list[Image]":
    """Return frames from `inputs`, or synthetic frames if it is empty, resized to `size_text`."""
    import numpy as np

    from dyolo_ros.backends.tensorrt.output_comparison import generate_test_inputs
    from dyolo_ros.commands.jobs.input_files import InputFiles
    from dyolo_ros.imaging.image import resize_image
    from dyolo_ros.imaging.media_files import VideoReader, is_video, read_image

    size = options.parse_size(size_text)
    input_files = InputFiles(inputs)
    if input_files.failure_count:
        raise typer.Exit(1)
    input_frames = (
        frame
        for path in input_files.relative_paths
        for frame in (VideoReader(path) if is_video(path) else [read_image(path)])
    )
    frames = input_frames if inputs else generate_test_inputs(np.empty((360, 640, 3), np.uint8))
    frame_count = max(1, min(max_frame_count, _MAX_TOTAL_PIXELS // (size.height * size.width)))
    return [resize_image(frame, size) for frame in islice(frames, frame_count)]
