"""Visibility from edge contrast.

Fog multiplies the contrast of every edge by its transmission (Koschmieder's law), so visibility is
defined as the remaining contrast. Contrast is a ratio, so it is almost independent of exposure.
"""

import math
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from dyolo_ros.imaging.image import Image, ImageSize

_PATCH_SIZE = 10  # pixels per side, in a resized greyscale copy of the frame
_PATCH_COUNT = 32 * 18  # in that copy, for any frame size
_NOISE_FLOOR = 2  # grey levels subtracted from each difference between adjacent pixels
_DIVISOR_OFFSET = 8  # grey levels added to the divisor, so that a black patch has no contrast
_CLEAR_SCENE_CONTRAST = 0.8  # the contrast of the clearest street scenes, which maps to visibility 1

_MORPHOLOGY_KERNEL = np.ones((3, 3), np.uint8)


def create_grey_thumbnail(image: Image) -> NDArray[Any]:
    """Return `image` in greyscale, resized to about `_PATCH_COUNT` whole patches at its aspect ratio."""
    return cv2.cvtColor(cv2.resize(image, _compute_thumbnail_size(*image.shape[:2])), cv2.COLOR_BGR2GRAY)


@lru_cache(maxsize=16)
def _compute_thumbnail_size(height: int, width: int) -> tuple[int, int]:
    row_count = min(max(1, round(math.sqrt(_PATCH_COUNT * height / width))), _PATCH_COUNT)
    return ImageSize(_PATCH_SIZE * row_count, _PATCH_SIZE * (_PATCH_COUNT // row_count)).to_opencv()


def measure_visibility(grey_image: NDArray[Any], mask: NDArray[Any] | None) -> float:
    """Return the scaled mean over the patches of the root of the maximum edge contrast, from 0 to 1.

    The square root increases the weight of weak, distant edges.

    Args:
        grey_image: The result of `create_grey_thumbnail`.
        mask: An image of the same size. Patches near a pixel of 0 are ignored.
    """
    # The sky and the bonnet have low contrast in any weather.
    margin = len(grey_image) // _PATCH_SIZE // 4 * _PATCH_SIZE
    rows = slice(margin, len(grey_image) - margin)
    # The contrast (max - min - _NOISE_FLOOR) / (max + _DIVISOR_OFFSET) equals 1 - ratios.
    ratios = cv2.erode(grey_image[rows], _MORPHOLOGY_KERNEL).astype(np.float32)
    divisors = cv2.dilate(grey_image[rows], _MORPHOLOGY_KERNEL).astype(np.float32)
    ratios += _DIVISOR_OFFSET + _NOISE_FLOOR
    divisors += _DIVISOR_OFFSET
    ratios /= divisors
    patch_contrasts = np.sqrt(np.maximum(1 - reduce_patches(ratios, _PATCH_SIZE, np.minimum), 0))
    patch_mask = None if mask is None else compute_patch_mask(mask[rows], _PATCH_SIZE)
    return min(1.0, cv2.mean(patch_contrasts, patch_mask)[0] / _CLEAR_SCENE_CONTRAST)


def compute_patch_mask(mask: NDArray[Any], patch_size: int) -> NDArray[Any]:
    """Return 0 for each patch of `mask` that is within two pixels of a 0, and a positive value otherwise."""
    return reduce_patches(cv2.erode(mask, _MORPHOLOGY_KERNEL, iterations=2), patch_size, np.minimum)


def reduce_patches(plane: NDArray[Any], patch_size: int, operation: np.ufunc) -> NDArray[Any]:
    """Reduce each square patch of `plane` with `operation`. NumPy is fastest along a leading axis."""
    columns = operation.reduce(plane.reshape(-1, patch_size, plane.shape[1]), axis=1)
    return np.asarray(operation.reduce(columns.reshape(-1, patch_size).T.copy())).reshape(len(columns), -1)
