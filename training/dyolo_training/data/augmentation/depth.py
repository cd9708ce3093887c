"""Synthetic depth for images that have no depth map."""

import cv2
import numpy as np
from numpy.typing import NDArray


def compute_centred_depth(
    rows: NDArray[np.floating], columns: NDArray[np.floating], size: NDArray[np.floating]
) -> NDArray[np.float32]:
    """Evaluate D-YOLO's equation 6 at `rows` and `columns` of an image of `size` (height, width).

    Negative values, as in the corners of a 1080p image, are clamped to 0.
    """
    centre_distance = np.hypot(rows[:, None] - size[0] / 2, columns - size[1] / 2)
    return np.maximum(-0.04 * centre_distance + np.sqrt(max(size)), 0).astype(np.float32)


def generate_smooth_noise(
    size: tuple[int, int], low: float, high: float, rng: np.random.Generator
) -> NDArray[np.float32]:
    """Return smoothly varying factors from about `low` to `high`, of `size` (height, width)."""
    coarse_grid = rng.uniform(low, high, (3, 4)).astype(np.float32)
    return np.asarray(cv2.resize(coarse_grid, size[::-1], interpolation=cv2.INTER_CUBIC))
