"""Brightness, colour and texture statistics on a coarse grid: the input of the frame classifier."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from dyolo_ros.imaging.image import Image, ImageSize
from dyolo_ros.perception.visibility.contrast import compute_patch_mask, reduce_patches

GRID_SIZE = ImageSize(height=16, width=32)
FEATURE_COUNT = 16
_CELL_SIZE = 8  # pixels per side, in the thumbnail
_THUMBNAIL_SIZE = (GRID_SIZE.width * _CELL_SIZE, GRID_SIZE.height * _CELL_SIZE)  # in OpenCV's order
_HALF_SIZE = (_THUMBNAIL_SIZE[0] // 2, _THUMBNAIL_SIZE[1] // 2)
_LOG_OFFSET = 0.125  # grey levels; small, so that sensor noise differs from a constant fill
_PLANE_COUNT = 10


def _create_projection() -> NDArray[np.float32]:
    """Return the matrix from `_compute_cell_statistics` to the features, before the logarithm or root."""
    mean, red, blue, diagonal, antidiagonal, *textures, minimum, maximum, local_mean, one = np.eye(
        _PLANE_COUNT + 4, dtype=np.float32
    )
    magnitudes = [mean, minimum, mean - minimum, maximum - mean, mean - local_mean, *textures]
    magnitudes += [diagonal + antidiagonal, diagonal - antidiagonal]
    return np.array([*magnitudes, red - 128 * one, blue - 128 * one, mean / 32, one])


_PROJECTION = _create_projection()


def compute_cell_features(
    image: Image, grey_image: NDArray[Any], mask: NDArray[np.uint8] | None = None
) -> NDArray[np.float32]:
    """Return an array of shape (*GRID_SIZE, FEATURE_COUNT).

    Args:
        image: A frame of any size.
        grey_image: The result of `create_grey_thumbnail` for `image`.
        mask: A single-channel image of any size. All features are 0 in cells near a pixel of 0.
    """
    features = _PROJECTION @ _compute_cell_statistics(image, grey_image)
    magnitudes, chroma = np.abs(features[:14]), features[12:14]
    cv2.log(magnitudes[:12] + _LOG_OFFSET, features[:12])
    np.copysign(np.sqrt(magnitudes[12:]), chroma, out=chroma)
    if mask is not None:
        thumbnail_mask = cv2.resize(mask, _THUMBNAIL_SIZE, interpolation=cv2.INTER_NEAREST)
        features *= compute_patch_mask(thumbnail_mask, _CELL_SIZE).ravel() > 0
    return features.T.reshape(*GRID_SIZE, FEATURE_COUNT)


def _compute_cell_statistics(image: Image, grey_image: NDArray[Any]) -> NDArray[np.float32]:
    """Return a column for each cell.

    The rows are the mean of each plane, the luma's minimum, maximum and mean over 3x3 cells, and 1.
    """
    luma = cv2.resize(grey_image, _THUMBNAIL_SIZE)
    planes = _compute_planes(image, luma).reshape(-1, _HALF_SIZE[0]).astype(np.float32)
    statistics = np.empty((_PLANE_COUNT + 4, *GRID_SIZE), np.float32)
    _halve_plane(_halve_plane(planes), statistics[:_PLANE_COUNT].reshape(-1, GRID_SIZE.width))
    statistics[-4] = reduce_patches(luma, _CELL_SIZE, np.minimum)
    statistics[-3] = reduce_patches(luma, _CELL_SIZE, np.maximum)
    cv2.blur(statistics[0], (3, 3), statistics[-2])
    statistics[-1] = 1
    return statistics.reshape(len(statistics), -1)


def _compute_planes(image: Image, luma: NDArray[Any]) -> NDArray[np.uint8]:
    """Return the luma, the chroma and absolute differences between adjacent pixels, at `_HALF_SIZE`."""
    planes = np.empty((_PLANE_COUNT, *_HALF_SIZE[::-1]), np.uint8)
    half_luma, red, blue, diagonal, antidiagonal, horizontal, vertical, fine_x, fine_y, chroma = planes
    half_image = cv2.resize(image, _HALF_SIZE, interpolation=cv2.INTER_NEAREST)
    cv2.split(cv2.cvtColor(half_image, cv2.COLOR_BGR2YCrCb), [half_luma, red, blue])
    cv2.add(cv2.absdiff(red, _pad_plane(red)[2:, 2:]), cv2.absdiff(blue, _pad_plane(blue)[2:, 2:]), chroma)
    # Differences at two scales separate noise from the edges of a scene, and show blur.
    padded_luma = _pad_plane(luma)
    _halve_plane(cv2.absdiff(luma, padded_luma[1:-1, 2:]), fine_x)
    _halve_plane(cv2.absdiff(luma, padded_luma[2:, 1:-1]), fine_y)
    padded_luma = _pad_plane(_halve_plane(luma, half_luma))
    cv2.absdiff(half_luma, padded_luma[2:, 2:], diagonal)
    cv2.absdiff(half_luma, padded_luma[2:, :-2], antidiagonal)
    cv2.absdiff(half_luma, padded_luma[1:-1, 2:], horizontal)
    cv2.absdiff(half_luma, padded_luma[2:, 1:-1], vertical)
    return planes


def _pad_plane(plane: NDArray[Any]) -> NDArray[Any]:
    return cv2.copyMakeBorder(plane, 1, 1, 1, 1, cv2.BORDER_REPLICATE)


def _halve_plane(plane: NDArray[Any], output: NDArray[Any] | None = None) -> NDArray[Any]:
    """Return the mean of each 2x2 block. OpenCV vectorises only this ratio."""
    return cv2.resize(plane, None, output, 0.5, 0.5, cv2.INTER_AREA)
