"""Dehazing with AOD-Net."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from dyolo_ros.backends.selection import open_runner
from dyolo_ros.imaging.image import Image, ImageSize, materialise_bgr, resize_image
from dyolo_ros.model_files.loader import load_model
from dyolo_ros.perception.inference.output_validation import validate_finite_output

_MAX_SUPERSAMPLING_FACTOR = 4  # image samples per thumbnail pixel, along each axis


class Dehazer:
    """Estimates AOD-Net's K map on a thumbnail, and computes J = K (I - 1) + 1 at the image's resolution.

    The graph's input is BGR uint8 of shape (1, height, width, 3), and its output is K in the same shape.
    """

    def __init__(self, model: str | Path = "aod-net", *, backend: str = "auto") -> None:
        self.model = load_model(model, kind="dehazer")
        self._runner = open_runner(self.model.graph, backend)

    def __call__(self, image: Image) -> Image:
        """Return a dehazed copy of `image`. Raise `BackendError` if inference fails."""
        image = materialise_bgr(image)
        k_map = self._runner(_create_thumbnail(image, self.model.metadata.input_size)[None])[0]
        validate_finite_output(k_map, self._runner.backend, self.model.name)
        return _apply_k_map(image, k_map)

    def close(self) -> None:
        self._runner.close()


def _create_thumbnail(image: Image, size: ImageSize) -> Image:
    """Downscale `image` to `size` in two steps, since `INTER_AREA` is fast only for an integer factor."""
    factor = max(1, min(_MAX_SUPERSAMPLING_FACTOR, image.shape[1] // size.width))
    supersampled_image = resize_image(image, ImageSize(size.height * factor, size.width * factor))
    return np.asarray(cv2.resize(supersampled_image, size.to_opencv(), interpolation=cv2.INTER_AREA))


def _apply_k_map(image: Image, k_map: NDArray[np.float32]) -> Image:
    """Compute J from 1 - J = K (1 - I), where I is `image` and K is `k_map`.

    `k_map` is upscaled as uint8, which is much faster and adds an error of about one grey level.
    """
    quantisation_step = max(1.0, float(k_map.max())) / 255
    quantised_k_map = np.rint(k_map.clip(min=0) / quantisation_step).astype(np.uint8)
    buffer = resize_image(quantised_k_map, ImageSize.from_image(image))
    cv2.multiply(cv2.bitwise_not(image), buffer, buffer, quantisation_step)
    return np.asarray(cv2.bitwise_not(buffer, buffer))
