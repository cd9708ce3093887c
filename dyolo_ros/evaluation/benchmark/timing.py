"""Interleaved timing of several detectors, so that a change in machine speed affects all of them equally."""

import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dyolo_ros.imaging.image import Image
from dyolo_ros.perception.pipeline import Pipeline

StageTimings = dict[str, float]  # seconds by stage name; the last key is "total"

_FRAMES_PER_ROUND = 20
_WARMUP_FRAME_COUNT = 2  # untimed frames at the start of each round
_COOLDOWN_SECONDS = 0.1  # lets the previous target's threads stop spin-waiting


@dataclass(frozen=True)
class BenchmarkTarget:
    """A detector to benchmark. `measure_frames` times the frames at the given indices."""

    name: str
    measure_frames: Callable[[Sequence[int]], list[StageTimings]]


@dataclass(frozen=True)
class Latency:
    """Latency percentiles. The fields are keys of `dyolo bench --json`."""

    p50_ms: float
    p99_ms: float


def create_pipeline_target(pipeline: Pipeline, frames: Sequence[Image]) -> BenchmarkTarget:
    """Create a target that times `pipeline` on `frames`."""

    def measure_frame(index: int) -> StageTimings:
        start_time = time.perf_counter()
        stage_seconds = pipeline(frames[index]).seconds
        return {**stage_seconds, "total": time.perf_counter() - start_time}

    runner = pipeline.runner
    name = f"dyolo_ros {pipeline.model.name}, {runner.backend} {runner.precision}, {runner.device}"
    return BenchmarkTarget(name, lambda indices: [measure_frame(index) for index in indices])


def run_interleaved_benchmark(
    targets: Sequence[BenchmarkTarget], *, distinct_frame_count: int, frame_count: int
) -> dict[str, dict[str, Latency]]:
    """Time all `targets` on the same frames, in round-robin order.

    Args:
        targets: The detectors to time.
        distinct_frame_count: The number of available frames. Indices wrap around at this value.
        frame_count: The number of timed frames per target.

    Returns:
        The latency by target name and stage name.
    """
    samples_ms: dict[str, dict[str, list[float]]] = {target.name: defaultdict(list) for target in targets}
    for start_index in range(0, frame_count, _FRAMES_PER_ROUND):
        end_index = min(start_index + _FRAMES_PER_ROUND, frame_count)
        indices = [
            index % distinct_frame_count for index in range(start_index - _WARMUP_FRAME_COUNT, end_index)
        ]
        for target in targets:
            time.sleep(_COOLDOWN_SECONDS)
            for timings in target.measure_frames(indices)[_WARMUP_FRAME_COUNT:]:
                for stage, seconds in timings.items():
                    samples_ms[target.name][stage].append(1000 * seconds)
    return {
        name: {stage: Latency(*np.percentile(values, (50, 99)).tolist()) for stage, values in stages.items()}
        for name, stages in samples_ms.items()
    }
