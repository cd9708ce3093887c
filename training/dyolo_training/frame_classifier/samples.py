"""Labelled samples, synthesised from photographs."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from dyolo_ros.imaging.image import Image
from dyolo_ros.imaging.rotation import rotate_image
from dyolo_ros.perception.visibility.frame_classifier import Content
from dyolo_training.frame_classifier import corruption, obstruction, scenes
from dyolo_training.frame_classifier.camera import (
    add_noise,
    apply_camera_effects,
    apply_vignetting,
    sample_log_uniform,
)

UNKNOWN = math.nan
_CORRUPTIONS = {
    Content.NOISE: corruption.replace_with_noise,
    Content.SHEARED: corruption.read_with_wrong_stride,
    Content.WRONG_ENCODING: corruption.read_with_wrong_encoding,
    Content.INCOMPLETE: corruption.erase_rows,
}
_MIN_CHANGED_FRACTION = 0.15  # of the frame, for a defect to count as visible
_CHECK_SIZE = (64, 36)
# Optical depths at the horizon. A visual range of 10 km gives 0.75 at 2.5 km, and one of 1 km 1.5 at 500 m.
_MAX_HAZE_DENSITY, _MIN_FOG_DENSITY = 0.75, 1.5


class Labels(NamedTuple):
    """The targets in the order of the network's outputs. Each after `content` is 0, 1 or `UNKNOWN`."""

    content: float = Content.SCENE
    obstructed: float = UNKNOWN
    rotated: float = UNKNOWN
    foggy: float = UNKNOWN


class Sample(NamedTuple):
    image: Image
    mask: NDArray[Any] | None
    labels: Labels


def synthesise_samples(photograph: Image, labels: Labels, rng: Generator) -> Iterator[Sample]:
    """Yield about three valid, degraded or corrupt variations of `photograph`, which has `labels`."""
    scene, labels = _sample_foggy_scene(scenes.sample_crop(photograph, rng), labels, rng)
    scene = scenes.change_exposure(scene, rng)
    mask = _sample_mask(scene, rng) if rng.random() < 0.15 else None
    frame = apply_camera_effects(scene, rng)
    if _has_detail(scene, mask):
        yield Sample(frame, mask, labels)
        if rng.random() < 0.35:
            rotated_frame = rotate_image(
                photograph if rng.random() < 0.4 else frame, int(rng.choice([90, 180, 180, 270]))
            )
            yield Sample(rotated_frame, mask, Labels(obstructed=labels.obstructed, rotated=1))
        if rng.random() < 0.7:
            yield from _synthesise_obstruction(scene, mask, rng)
    if rng.random() < 0.2:
        yield _synthesise_plain_scene(rng)

    content = Content(int(rng.choice(list(Content)[1:], p=[0.36, 0.12, 0.17, 0.14, 0.21])))
    if content is Content.COVERED:
        yield Sample(apply_camera_effects(obstruction.render_cover(scene, rng), rng), mask, Labels(content))
        return
    if rng.random() < 0.4:
        frame = photograph[:, : photograph.shape[1] // 2 * 2]  # YUV 4:2:2 needs an even width
    corrupt_frame = _CORRUPTIONS[content](frame, rng)
    if _is_change_visible(frame, corrupt_frame, mask, min_difference=1):
        if content is not Content.INCOMPLETE and rng.random() < 0.2:  # a rotated camera, made upright
            corrupt_frame = rotate_image(corrupt_frame, int(rng.choice([90, 180, 270])))
        yield Sample(corrupt_frame, mask, Labels(content))


def _sample_foggy_scene(scene: Image, labels: Labels, rng: Generator) -> tuple[Image, Labels]:
    if labels.foggy == 1 or rng.random() > 0.35:
        return scene, labels
    density = sample_log_uniform(0.2, 6, rng)
    foggy = labels.foggy if density < _MAX_HAZE_DENSITY else 1 if density > _MIN_FOG_DENSITY else UNKNOWN
    return scenes.add_random_fog(scene, density, rng), labels._replace(foggy=foggy)


def _synthesise_obstruction(scene: Image, mask: NDArray[Any] | None, rng: Generator) -> Iterator[Sample]:
    image = (obstruction.add_water if rng.random() < 0.45 else obstruction.add_partial_cover)(scene, rng)
    if _is_change_visible(scene, image, mask, min_difference=4) and _has_detail(image, mask):
        image = apply_camera_effects(image, rng) if rng.random() < 0.6 else image
        yield Sample(image, mask, Labels(obstructed=1, rotated=0))


def _synthesise_plain_scene(rng: Generator) -> Sample:
    labels = Labels(obstructed=0, rotated=0)
    if rng.random() < 0.2:
        image, labels = _sample_foggy_scene(scenes.render_clutter(rng), labels._replace(foggy=0), rng)
        image = scenes.change_exposure(image, rng)
    else:
        image = scenes.render_plain_scene(rng)
    image = apply_vignetting(image, rng) if rng.random() < 0.15 else image
    image = add_noise(image, rng.uniform(0.5, 3), rng) if rng.random() < 0.5 else image
    return Sample(image, None, labels)


def _has_detail(image: Image, mask: NDArray[Any] | None) -> bool:
    """Return whether the unmasked part of `image` has edges that distinguish it from a cover."""
    edges = cv2.absdiff(thumbnail := cv2.resize(image, _CHECK_SIZE), cv2.blur(thumbnail, (3, 3))).max(2) > 2
    return _compute_unmasked_fraction(edges, mask) > 0.01


def _sample_mask(image: Image, rng: Generator) -> NDArray[Any]:
    """Return a mask of a bonnet, a border or other rectangles."""
    height, width = image.shape[:2]
    mask = np.full((height, width), 255, np.uint8)
    for _ in range(rng.integers(1, 3)):
        view = np.rot90(mask, rng.choice([0, 1, 2, 2, 2, 3]))
        start, end = (0, 1) if rng.random() < 0.6 else np.sort(rng.random(2))
        columns = slice(round(start * view.shape[1]), round(end * view.shape[1]))
        view[: round(len(view) * rng.uniform(0.05, 0.5)), columns] = 0
    return mask


def _is_change_visible(before: Image, after: Image, mask: NDArray[Any] | None, min_difference: int) -> bool:
    """Return whether enough unmasked pixels differ by over `min_difference` grey levels."""
    differences = cv2.absdiff(cv2.resize(before, _CHECK_SIZE), cv2.resize(after, _CHECK_SIZE)).max(2)
    return _compute_unmasked_fraction(differences > min_difference, mask) > _MIN_CHANGED_FRACTION


def _compute_unmasked_fraction(is_selected: NDArray[Any], mask: NDArray[Any] | None) -> float:
    return float(np.mean(is_selected if mask is None else is_selected & (cv2.resize(mask, _CHECK_SIZE) > 0)))
