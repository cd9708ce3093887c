"""Measures how much a detector's box edges vary between frames, which the trackers' noise models assume.

Run from the repository root: python -m benchmarks.box_noise DIRECTORY [MODEL]. Each street image in
DIRECTORY becomes a clip that zooms in, with camera shake and sensor noise. Mapped back to the image, a
perfect detector's boxes would be constant.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from dyolo_ros import Pipeline
from dyolo_ros.commands.console import print_table
from dyolo_ros.imaging.image import Image

IMAGE_COUNT, FRAME_COUNT = 40, 20
_FRAME_SIZE = np.array([640, 360])  # width and height, so that one pixel is one of the network input
_ZOOM_PER_FRAME = 1.02
_SENSOR_NOISE_STD = 3.0  # grey levels
_HEIGHT_BIN_LIMITS = (16, 32, 64, 360)  # pixels


def measure_edge_errors(
    pipeline: Pipeline, image: Image, rng: np.random.Generator
) -> Iterator[tuple[str, float, NDArray[np.float64]]]:
    """Yield the class, the mean height and the edge errors (FRAME_COUNT, 4) in pixels of each object."""
    source = cv2.resize(image, tuple(2 * _FRAME_SIZE), interpolation=cv2.INTER_CUBIC)
    zooms, clip = _ZOOM_PER_FRAME ** np.arange(FRAME_COUNT), []
    for zoom in zooms:
        offset = (1 - zoom) * _FRAME_SIZE / 2 + rng.normal(0, 1, 2)
        frame = cv2.warpAffine(source, np.c_[zoom * np.eye(2), 2 * offset], tuple(2 * _FRAME_SIZE))
        frame = cv2.resize(frame, tuple(_FRAME_SIZE), interpolation=cv2.INTER_AREA)
        frame = (frame + rng.normal(0, _SENSOR_NOISE_STD, frame.shape)).clip(0, 255).astype(np.uint8)
        detections = pipeline(frame, min_score=0.1)
        clip.append((detections, (detections.xyxy - np.tile(offset, 2)) / zoom))
    last_detections, last_xyxy = clip[-1]
    is_inside = ((last_detections.xyxy > 4) & (last_detections.xyxy < np.tile(_FRAME_SIZE, 2) - 4)).all(1)
    if not all(len(xyxy) for _, xyxy in clip):
        return
    for index in np.flatnonzero(is_inside & (last_detections.scores > 0.4)):
        reference = last_xyxy[index]
        boxes = np.array([xyxy[np.abs(xyxy - reference).sum(1).argmin()] for _, xyxy in clip])
        if (np.abs(boxes - reference) < 0.35 * np.tile(reference[2:] - reference[:2], 2)).all():
            mean_height = (reference[3] - reference[1]) * zooms.mean()
            yield last_detections.names[index], mean_height, (boxes - boxes.mean(0)) * zooms[:, None]


def main() -> None:
    rng, errors_by_bin = np.random.default_rng(0), defaultdict(list)
    with Pipeline(*sys.argv[2:]) as pipeline:
        for path in sorted(Path(sys.argv[1]).iterdir())[:IMAGE_COUNT]:
            for name, height, errors in measure_edge_errors(pipeline, np.asarray(cv2.imread(str(path))), rng):
                height_limit = _HEIGHT_BIN_LIMITS[np.searchsorted(_HEIGHT_BIN_LIMITS, height)]
                errors_by_bin["person" if name == "person" else "other", height_limit].append(
                    (height, errors)
                )
    rows = []
    for (group, _), objects in sorted(errors_by_bin.items()):
        heights, errors = map(np.array, zip(*objects, strict=True))
        correlation = (errors[:, 1:] * errors[:, :-1]).mean() / (errors**2).mean()
        side_std, vertical_std = errors[..., ::2].std(), errors[..., 1::2].std()
        statistics = (heights.mean(), side_std, vertical_std, correlation)
        rows.append([group, str(len(objects)), *(f"{value:.2f}" for value in statistics)])
    print_table(["Class", "Objects", "Height px", "Sides px", "Top, bottom px", "Autocorrelation"], rows)


if __name__ == "__main__":
    main()
