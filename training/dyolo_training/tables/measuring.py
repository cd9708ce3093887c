"""Measures one table row through the runtime."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from dyolo_ros.evaluation.datasets.layouts import EVALUATION_SPLITS, read_dataset
from dyolo_ros.evaluation.metrics.average_precision import MIN_SCORE, compute_average_precision
from dyolo_ros.imaging.image import Image
from dyolo_ros.imaging.media_files import read_image
from dyolo_ros.perception.inference.dehazer import Dehazer
from dyolo_ros.perception.pipeline import Pipeline
from dyolo_training.data.dataset import stack_images
from dyolo_training.data.reside import read_pairs
from dyolo_training.export import measure_network
from dyolo_training.losses.image_metrics import compute_psnr, compute_ssim
from dyolo_training.networks.factory import build_network
from dyolo_training.settings.loader import Recipe
from dyolo_training.tables.dark_channel import dehaze_by_dark_channel
from dyolo_training.tables.layout import DARK_CHANNEL

Metrics = dict[str, float | None]


def measure_network_size(recipe: Recipe) -> Metrics:
    """Return the parameter count in millions and the GFLOPs of the network of `recipe`."""
    parameters, gflops = measure_network(build_network(recipe), recipe.input_size)
    return {"parameters": parameters / 1e6, "GFLOPs": gflops}


def measure_restoration(dehazer: Path | str | None, reside_directory: Path) -> Metrics:
    """Return the mean PSNR and SSIM of `dehazer` on the full-size RESIDE directory `reside_directory`."""
    metric_rows = []
    with _open_dehazer(dehazer) as dehaze:
        for pair in read_pairs(reside_directory):
            clear_image, hazy_image = read_image(pair.clear), read_image(pair.hazy or pair.clear)
            pair.validate_sizes(clear_image, hazy_image)
            images = stack_images([dehaze(hazy_image)]) / 255, stack_images([clear_image]) / 255
            metric_rows.append((compute_psnr(*images), compute_ssim(*images)))
    return dict(zip(("PSNR", "SSIM"), np.mean(metric_rows, 0).tolist(), strict=True))


def measure_detection(
    detector: Path | str,
    dehazer: Path | str | None,
    dataset: Path,
    split: str | None,
    classes: tuple[str, ...],
) -> Metrics:
    """Return the AP50 on `dataset`, and the median frame rate of dehazing and detection."""
    images = read_dataset(dataset, split, prefer=EVALUATION_SPLITS).images
    detections, latencies_seconds = [], []
    with (
        _open_dehazer(dehazer) as dehaze,
        Pipeline(detector, dehaze="never", min_score=MIN_SCORE) as pipeline,
    ):
        for image in images:
            frame, start_time = read_image(image.path), time.perf_counter()
            detections.append(pipeline(dehaze(frame)))
            latencies_seconds.append(time.perf_counter() - start_time)
    precision = compute_average_precision(images, detections, classes)
    averages = {"mAP": precision.mean_ap50, "pooled": precision.pooled_ap50}
    return {**precision.ap50, **averages, "FPS": 1 / float(np.median(latencies_seconds))}


@contextmanager
def _open_dehazer(dehazer: Path | str | None) -> Iterator[Callable[[Image], Image]]:
    if dehazer is None:
        yield lambda image: image
    elif dehazer == DARK_CHANNEL:
        yield dehaze_by_dark_channel
    else:
        with closing(Dehazer(dehazer)) as model:
            yield model
