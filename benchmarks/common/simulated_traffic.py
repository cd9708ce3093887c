"""Cuboids on a road, seen by a simulated detector and processed by the real tracker."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.choices import DEFAULT_CORRIDOR_HALF_WIDTH
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.perception.calibration import Calibration, Mount
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.object_estimator import FrameGeometry, ObjectEstimator
from dyolo_ros.perception.tracking.box_noise import EDGE_STD_PER_HEIGHT, EDGE_STD_PIXELS

CLASS_NAMES = ("person", "car", "truck", "dog")
IMAGE_SIZE = ImageSize(720, 1280)
FOCAL_LENGTH = 1108.0  # a horizontal field of view of 60 degrees
CALIBRATION = Calibration(width=1280, height=720, k=[FOCAL_LENGTH, 0, 639.5, 0, FOCAL_LENGTH, 359.5, 0, 0, 1])
MOUNT = Mount(1.5)

_THRESHOLDS = np.full(len(CLASS_NAMES), 0.25, np.float32)
_CORNERS = np.array(list(itertools.product((-0.5, 0.5), (-1, 0), (0, 1))))
NOISE_AUTOCORRELATION = 0.2  # between frames, as benchmarks/box_noise.py measures it
MISS_PROBABILITY = 0.05
_PITCH_AMPLITUDE, _PITCH_FREQUENCY = 0.003, 1.3  # radians and Hz, from the suspension


@dataclass(frozen=True)
class Cuboid:
    """A road user. `trajectory` maps seconds to x and z of its near face's centre, relative to the camera."""

    trajectory: Callable[[float], tuple[float, float]]
    name: str = "car"
    size: tuple[float, float, float] = (1.8, 1.55, 4.4)  # width, height and length in metres
    overhang: float = 0.45  # metres from the near face to the contact point with the road


def project_cuboid(cuboid: Cuboid, stamp: float, pitch: float = 0.0) -> NDArray[np.float64]:
    """Return the box of `cuboid` at `stamp` seconds, unclipped, for a camera pitched by `pitch` radians."""
    x, z = cuboid.trajectory(stamp)
    corners = _CORNERS * cuboid.size + (x, MOUNT.height, z)
    corners[1::4, 2] = z + 0.6 * cuboid.size[2]  # the roof ends before the bonnet
    corners[2::4, 2] += cuboid.overhang
    points = corners[:, :2] / np.maximum(corners[:, 2:], 0.1) - (0, pitch)
    return FOCAL_LENGTH * np.r_[points.min(0), points.max(0)] + np.tile(IMAGE_SIZE.to_opencv(), 2) / 2


def compute_edge_stds(xyxy: NDArray[np.float64]) -> NDArray[np.float64]:
    """Return the standard deviation of the detector's error for each coordinate of `xyxy`, in pixels."""
    visible_heights = np.diff(xyxy[:, 1::2].clip(0, IMAGE_SIZE.height))
    return np.hypot(EDGE_STD_PIXELS.T * IMAGE_SIZE.width / 640, EDGE_STD_PER_HEIGHT.T * visible_heights)


def simulate_drive(
    cuboids: Sequence[Cuboid],
    stamps: Sequence[float] | NDArray[np.float64],
    rng: np.random.Generator | None = None,
    *,
    has_mount: bool = True,
    corridor_half_width: float = DEFAULT_CORRIDOR_HALF_WIDTH,
) -> Iterator[Detections]:
    """Yield the result for each of `stamps`. `rng` adds box noise, misses and pitching, and None does not."""
    estimator, errors = ObjectEstimator(CLASS_NAMES), np.zeros((len(cuboids), 4))
    geometry = FrameGeometry(IMAGE_SIZE, CALIBRATION, MOUNT.height if has_mount else None)
    class_ids = np.array([CLASS_NAMES.index(cuboid.name) for cuboid in cuboids])
    for stamp in stamps:
        pitch = _PITCH_AMPLITUDE * np.sin(2 * np.pi * _PITCH_FREQUENCY * stamp) if rng else 0.0
        xyxy = np.array([project_cuboid(cuboid, stamp, pitch) for cuboid in cuboids])
        is_detected = np.ones(len(cuboids), bool)
        if rng:
            new_errors = rng.normal(0, (1 - NOISE_AUTOCORRELATION**2) ** 0.5, errors.shape)
            errors = NOISE_AUTOCORRELATION * errors + new_errors
            xyxy += errors * compute_edge_stds(xyxy)
            is_detected = rng.random(len(cuboids)) >= MISS_PROBABILITY
        xyxy = xyxy.clip(0, np.tile(IMAGE_SIZE.to_opencv(), 2)).astype(np.float32)
        is_detected &= (xyxy[:, 2:] - xyxy[:, :2]).min(1) > 4
        scores = np.full(np.count_nonzero(is_detected), 0.8, np.float32)
        detections = Detections(xyxy[is_detected], scores, class_ids[is_detected], CLASS_NAMES)
        yield estimator(
            detections, _THRESHOLDS, geometry, stamp, tracking=True, corridor_half_width=corridor_half_width
        )
