"""Measurement of one TensorRT engine for the GPU report: its build, its accuracy and its latency."""

import time
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.backends.runner import Runner
from dyolo_ros.backends.tensorrt.cuda import Gpu
from dyolo_ros.backends.tensorrt.engines import build_engine
from dyolo_ros.backends.tensorrt.output_comparison import compute_relative_errors
from dyolo_ros.backends.tensorrt.validation import EngineValidator
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.letterbox import copy_with_padding, resize_keeping_aspect_ratio
from dyolo_ros.imaging.media_files import read_image
from dyolo_ros.model_files.loader import Model
from dyolo_ros.resources import get_sample_image_path


def measure_engine(
    model: Model, gpu: Gpu, precision: str, batch_size: int, run_count: int, result: dict[str, Any]
) -> None:
    """Build an engine without the cache, time `run_count` runs, and compare a photograph with the CPU.

    Each measurement is added to `result` immediately, so that a later failure does not discard it.

    Raises:
        DyoloError: The engine cannot be built or run, or its output does not match the CPU's.
    """
    int8_scales = model.read_int8_scales() if precision == "int8" else None
    start_time = time.perf_counter()
    runner, plan = build_engine(model.graph, gpu, int8_scales, precision, batch_size)
    with closing(runner):
        result.update(build_seconds=round(time.perf_counter() - start_time, 1), plan_bytes=len(plan))
        frames = _make_sample_frames(model.metadata.input_size, batch_size + 1)
        batch = np.concatenate(frames[:batch_size])
        result.update(_measure_latency(runner, batch, run_count))
        validator = EngineValidator(model.graph, int8_scales, batch_size, frames)
        output, reference = runner(batch)[:1].copy(), validator.fp32_outputs[0]
        if np.isfinite(output).all():
            result["mean_relative_error"] = round(float(compute_relative_errors(output, reference).mean()), 5)
            if model.metadata.kind == "detector":
                result["max_score"] = round(float(output[0, 4:].max()), 4)
                result["cpu_max_score"] = round(float(reference[0, 4:].max()), 4)
        validator.validate_engine(runner)


def _make_sample_frames(input_size: ImageSize, frame_count: int) -> list[NDArray[np.uint8]]:
    """Return `frame_count` input tensors of the sample photograph, each with another horizontal shift."""
    frame = np.empty((*input_size, 3), np.uint8)
    copy_with_padding(frame, resize_keeping_aspect_ratio(read_image(get_sample_image_path()), input_size))
    shifts = np.linspace(0, input_size.width, frame_count, endpoint=False, dtype=int)
    return [np.roll(frame, shift, axis=1)[None] for shift in shifts]


def _measure_latency(runner: Runner, batch: NDArray[np.uint8], run_count: int) -> dict[str, float]:
    """Return the wall-clock time of `runner(batch)`, which includes the upload and the download."""
    warm_up_count, durations_ms = run_count // 5, []
    for _ in range(warm_up_count + run_count):
        start_time = time.perf_counter()
        runner(batch)
        durations_ms.append((time.perf_counter() - start_time) * 1000)
    median_ms, p95_ms = np.percentile(durations_ms[warm_up_count:], [50, 95]).tolist()
    return {
        "median_ms": round(median_ms, 3),
        "p95_ms": round(p95_ms, 3),
        "frames_per_second": round(len(batch) * 1000 / median_ms, 1),
    }
