"""Compares the dehazer's latency at 1080p with that of the same network in eager PyTorch, interleaved.

Run from the repository root, with the training package installed: python -m benchmarks.dehazing.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import nn
from torch.nn import functional

from benchmarks.common.frames import FULL_HD_SIZE, load_street_frames
from dyolo_ros.commands.console import print_table
from dyolo_ros.evaluation.benchmark.timing import BenchmarkTarget, StageTimings, run_interleaved_benchmark
from dyolo_ros.imaging.image import Image, ImageSize
from dyolo_ros.perception.inference.dehazer import Dehazer
from dyolo_training.checkpoint import TrainedModel
from dyolo_training.networks.aod import restore_image

DISTINCT_FRAME_COUNT, TIMED_FRAME_COUNT = 10, 60


@torch.inference_mode()
def dehaze_with_pytorch(network: nn.Module, input_size: ImageSize, image: Image) -> Image:
    """Dehaze `image` as `Dehazer` does: `network` estimates the K map at `input_size`, which is upsampled."""
    pixels = torch.from_numpy(image)[None].permute(0, 3, 1, 2).float()
    k_map = network(functional.interpolate(pixels, input_size, mode="area"))
    k_map = functional.interpolate(k_map, image.shape[:2], mode="bilinear")
    return restore_image(pixels.div_(255), k_map).mul_(255).clamp_(0, 255).byte()[0].permute(1, 2, 0).numpy()


def create_target(
    name: str, dehaze_image: Callable[[Image], Image], frames: Sequence[Image]
) -> BenchmarkTarget:
    """Return a benchmark target that measures the latency of `dehaze_image` on `frames`."""

    def measure_frame(index: int) -> StageTimings:
        start_time = time.perf_counter()
        dehaze_image(frames[index])
        return {"total": time.perf_counter() - start_time}

    return BenchmarkTarget(name, lambda indices: list(map(measure_frame, indices)))


def main() -> None:
    frames, model = load_street_frames(FULL_HD_SIZE, DISTINCT_FRAME_COUNT), TrainedModel.load("aod-net")
    baseline = partial(dehaze_with_pytorch, model.build_network(), ImageSize(*model.recipe.input_size))
    results = run_interleaved_benchmark(
        [create_target("dyolo_ros", Dehazer(), frames), create_target("eager PyTorch", baseline, frames)],
        distinct_frame_count=len(frames),
        frame_count=TIMED_FRAME_COUNT,
    )
    latencies = {name: stages["total"] for name, stages in results.items()}
    print_table(
        ["1080p", "p50 ms", "p99 ms"],
        [[name, f"{latency.p50_ms:.1f}", f"{latency.p99_ms:.1f}"] for name, latency in latencies.items()],
    )


if __name__ == "__main__":
    main()
