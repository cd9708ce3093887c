"""An exact test for featureless frames, as from a covered or saturated sensor."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

_MAX_NOISELESS_RANGE = 3  # grey levels between the blocks of a blank frame without noise
_MAX_NOISY_RANGE = 20  # the same, at the highest expected noise level


def is_featureless(grey_image: NDArray[Any], mask: NDArray[Any] | None) -> bool:
    """Return whether noise and smooth shading explain the centre of `grey_image`, where `mask` is not 0.

    The border is ignored, because it can have a clock, bars or a fisheye's ring.
    """
    if mask is not None:
        grey_image = np.where(mask, grey_image, np.uint8(round(cv2.mean(grey_image, mask)[0])))
    top, left = (length // 50 * 10 for length in grey_image.shape)  # about a fifth, in whole patches
    intensities = _compute_block_intensities(grey_image[top : -top or None, left : -left or None])
    noise_level = max(float(np.abs(np.diff(intensities, axis=axis)).mean()) for axis in (0, 1))
    # Noise is spatially uncorrelated, while adjacent blocks of a dark scene are correlated.
    return bool(
        np.ptp(intensities) <= min(_MAX_NOISY_RANGE, _MAX_NOISELESS_RANGE + 8 * noise_level)
        and intensities.std() <= _MAX_NOISELESS_RANGE / 4 + noise_level
    )


def _compute_block_intensities(grey_image: NDArray[Any]) -> NDArray[Any]:
    """Return the mean of each 5x5 block without hot pixels, less any smooth shading."""
    intensities = cv2.blur(cv2.medianBlur(grey_image, 3), (5, 5))[2::5, 2::5].astype(np.float32)
    row_count, column_count = intensities.shape
    basis = _compute_shading_basis(row_count, column_count)
    return intensities - (basis @ intensities.ravel() @ basis).reshape(row_count, column_count)


@lru_cache(maxsize=16)
def _compute_shading_basis(row_count: int, column_count: int) -> NDArray[np.float32]:
    """Return orthonormal rows that span quadratic shading, and radial falloff around a central point."""
    offsets = np.indices((row_count, column_count)).reshape(2, -1) - [[row_count / 2], [column_count / 2]]
    y, x = offsets / max(row_count, column_count)
    terms = [linear_term * (x**2 + y**2) ** power for power in range(4) for linear_term in (1, x, y)]
    return np.ascontiguousarray(np.linalg.qr(np.transpose([*terms, x * x, x * y]))[0].T, np.float32)
