"""The dark channel prior (He et al., 2009), the baseline of both papers."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dyolo_ros.imaging.image import Image

_PATCH_KERNEL = np.ones((15, 15), np.uint8)
_AIRLIGHT_QUANTILE = 0.999  # the quantile of the dark channel above which the airlight is read
_HAZE_REMOVAL_FRACTION = 0.95  # of the haze
_MIN_TRANSMISSION = 0.1
_GUIDE_WINDOW = (61, 61)
_GUIDE_EPSILON = 1e-3


def dehaze_by_dark_channel(image: Image) -> Image:
    hazy_image = image.astype(np.float32) / 255
    dark_channel = _compute_dark_channel(hazy_image)
    airlight = (
        hazy_image[dark_channel >= np.quantile(dark_channel, _AIRLIGHT_QUANTILE)].mean(0).clip(min=1 / 255)
    )
    transmission = _apply_guided_filter(
        1 - _HAZE_REMOVAL_FRACTION * _compute_dark_channel(hazy_image / airlight), hazy_image.mean(2)
    )
    clear_image = (hazy_image - airlight) / transmission.clip(min=_MIN_TRANSMISSION)[..., None] + airlight
    return np.rint(255 * clear_image.clip(0, 1)).astype(np.uint8)


def _compute_dark_channel(image: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.asarray(cv2.erode(image.min(2), _PATCH_KERNEL))


def _apply_guided_filter(
    source_map: NDArray[np.floating], guide: NDArray[np.floating]
) -> NDArray[np.floating]:
    """Filter `source_map` along the edges of `guide`. OpenCV has this filter only in its contrib build."""

    def apply_box_filter(values: NDArray[np.floating]) -> NDArray[np.floating]:
        return np.asarray(cv2.blur(values, _GUIDE_WINDOW))

    covariance, variance = (
        apply_box_filter(guide * other_map) - apply_box_filter(guide) * apply_box_filter(other_map)
        for other_map in (source_map, guide)
    )
    slope = covariance / (variance + _GUIDE_EPSILON)
    return apply_box_filter(slope) * guide + apply_box_filter(
        apply_box_filter(source_map) - slope * apply_box_filter(guide)
    )
