"""Lens degradation: water drops, dirt, defocus and motion blur."""

import cv2
import numpy as np

from dyolo_ros.imaging.image import Image

_MASK_WIDTH = 160  # pixels; drops are drawn at this resolution
_REFERENCE_WIDTH = 640  # pixels; blur lengths are given for an image of this width
_DIRT_PROBABILITY = 0.25


def add_lens_contamination(image: Image, rng: np.random.Generator) -> Image:
    """Return `image` behind water drops or dirt, which blur, displace and tint what they cover."""
    height, width = image.shape[:2]
    mask_size = _MASK_WIDTH, max(1, _MASK_WIDTH * height // width)
    opacity = np.zeros(mask_size[::-1], np.float32)
    for _ in range(rng.integers(2, 16)):
        radius = rng.uniform(3, 18)
        axes = int(radius), int(radius * rng.uniform(0.8, 1.8))
        cv2.ellipse(opacity, rng.integers(mask_size).tolist(), axes, 0, 0, 360, [rng.uniform(0.5, 1)], -1)
    mask = cv2.resize(cv2.GaussianBlur(opacity, (0, 0), rng.uniform(0.8, 3)), (width, height))
    thumbnail = cv2.GaussianBlur(cv2.resize(image, mask_size), (0, 0), rng.uniform(0.6, 2.5))
    gain = rng.uniform(0.45, 0.85) if rng.random() < _DIRT_PROBABILITY else rng.uniform(0.85, 1.15)
    refracted_image = cv2.convertScaleAbs(np.roll(thumbnail, rng.integers(-1, 2, 2), (0, 1)), alpha=gain)
    return np.asarray(cv2.blendLinear(cv2.resize(refracted_image, (width, height)), image, mask, 1 - mask))


def add_blur(image: Image, rng: np.random.Generator) -> Image:
    """Return `image` out of focus, or with horizontal motion blur."""
    scale = max(1, image.shape[1] / _REFERENCE_WIDTH)
    if rng.random() < 0.6:
        return np.asarray(cv2.GaussianBlur(image, (0, 0), scale * rng.uniform(0.6, 2)))
    return np.asarray(cv2.blur(image, (2 * int(scale * rng.uniform(1, 5)) + 1, 1)))
