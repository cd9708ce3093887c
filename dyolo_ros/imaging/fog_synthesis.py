"""Fog synthesis with the atmospheric scattering model, for training, the demo and tests."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from dyolo_ros.imaging.image import Image


def apply_scattering_model(image: Image, transmission: NDArray[np.float32], airlight: ArrayLike) -> Image:
    """Return the foggy image I = J t + A (1 - t).

    Args:
        image: The clear image J.
        transmission: The transmission map t, of the same size as `image`.
        airlight: The atmospheric light A, as a grey level or a BGR colour.
    """
    airlight_image = np.tile(np.broadcast_to(airlight, 3).astype(np.uint8), (*image.shape[:2], 1))
    return np.asarray(cv2.blendLinear(image, airlight_image, transmission, 1 - transmission))


def estimate_road_distance(rows: NDArray[np.floating], horizon: float) -> NDArray[np.float32]:
    """Return the relative distance, from 0 to 1, of a flat road at each of `rows`.

    `rows` and `horizon` are normalised y coordinates: 0 is the top of the image and 1 the bottom.
    """
    offset_below_horizon = np.maximum(rows - horizon, 0) / (1 - horizon)
    return (1 / (1 + 3 * offset_below_horizon)).astype(np.float32)


def add_fog(image: Image, *, density: float = 1.5, airlight: float = 205, horizon: float = 0.5) -> Image:
    """Return `image` with fog whose optical depth increases with distance.

    Args:
        image: The clear image.
        density: The optical depth at and above the horizon.
        airlight: The grey level of the atmospheric light.
        horizon: The normalised y coordinate of the horizon.
    """
    height, width = image.shape[:2]
    transmission = np.exp(-float(density) * estimate_road_distance(np.linspace(0, 1, height), horizon))
    return apply_scattering_model(image, np.repeat(transmission[:, None], width, axis=1), airlight)
