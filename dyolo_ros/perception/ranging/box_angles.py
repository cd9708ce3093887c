"""The directions of box edges in the level frame.

The level frame is the optical frame without the camera's roll and pitch: x is right, y is down along the
road's normal, and z is forward along the road.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.perception.calibration import Calibration
from dyolo_ros.perception.ranging.size_priors import FloatArray

Vector = tuple[float, float, float]

_NETWORK_PIXEL = 1 / 640  # as a fraction of the image's longer side
# A detector ends a truncated box short of the border, by up to the sum of these two margins.
_MARGIN_PIXELS, _MARGIN_PER_HEIGHT = 2, 0.05

# These map xyxy to the midpoints of a box's left, top, right and bottom edges.
_EDGE_MIDPOINTS_X = np.array([[1, 0, 0, 0], [0.5, 0, 0.5, 0], [0, 0, 1, 0], [0.5, 0, 0.5, 0]])
_EDGE_MIDPOINTS_Y = np.array([[0, 0.5, 0, 0.5], [0, 1, 0, 0], [0, 0.5, 0, 0.5], [0, 0, 0, 1]])


class BoxAngles(NamedTuple):
    """The edges of N boxes. Axis 0 is the upright object's left, top, right and bottom edge."""

    azimuths: FloatArray  # (4, N) of the edge midpoints, in radians to the right of z
    slopes: FloatArray  # (4, N) of the edge midpoints, as vertical drop per horizontal distance
    is_truncated: NDArray[np.bool_]  # (4, N) by the image border
    pixel_slope: FloatArray  # (N,) the difference in slope across one pixel of the network input

    def select_boxes(self, indices: NDArray[np.intp]) -> "BoxAngles":
        """Return the boxes at `indices`."""
        return BoxAngles._make(array.take(indices, -1) for array in self)

    def compute_centre_rays(self) -> FloatArray:
        """Return rays (3, N) through the box centres, scaled to a horizontal length of 1."""
        azimuths = (self.azimuths[1] + self.azimuths[3]) / 2
        return np.array([np.sin(azimuths), (self.slopes[1] + self.slopes[3]) / 2, np.cos(azimuths)])


@lru_cache
def compute_level_rotation(down: Vector) -> FloatArray:
    """Return the matrix that rotates the optical frame, in which the road's normal is `down`, to level."""
    right = np.cross(down, (0.0, 0.0, 1.0)) if any(down[:2]) else np.array([1.0, 0.0, 0.0])
    right /= np.linalg.norm(right)
    return np.array([right, down, np.cross(right, down)])


def count_quarter_turns(down: Vector) -> int:
    """Return the camera's roll about its optical axis, in quarter turns, from the road's normal `down`."""
    return round(math.atan2(down[0], down[1]) / (math.pi / 2))


def compute_box_angles(
    xyxy: NDArray[np.float32], image_size: ImageSize, calibration: Calibration, down: Vector
) -> BoxAngles:
    """Back-project the edges of `xyxy` (N, 4). An edge outside the lens model's valid range gives NaN.

    Args:
        xyxy: Boxes in the pixels of the source frame, at any roll.
        image_size: The size of that frame.
        calibration: The camera's intrinsics.
        down: The road's downward unit normal, in the optical frame.
    """
    edge_indices = (np.arange(4) - count_quarter_turns(down)) % 4
    edges = xyxy.T.astype(np.float64)
    rays = calibration.compute_rays(
        _EDGE_MIDPOINTS_X[edge_indices] @ edges, _EDGE_MIDPOINTS_Y[edge_indices] @ edges, image_size
    )
    x, y, z = (compute_level_rotation(down) @ rays.reshape(3, -1)).reshape(rays.shape)
    slopes = y / np.hypot(x, z)
    borders = np.array([[0], [0], [image_size.width], [image_size.height]])
    pixel_heights = np.abs(edges[edge_indices[3]] - edges[edge_indices[1]])
    margins = _MARGIN_PIXELS * _NETWORK_PIXEL * max(image_size) + _MARGIN_PER_HEIGHT * pixel_heights
    is_truncated = np.abs(edges - borders) <= margins
    pixel_slope = (slopes[3] - slopes[1]) * (_NETWORK_PIXEL * max(image_size)) / pixel_heights
    return BoxAngles(np.arctan2(x, z), slopes, is_truncated[edge_indices], pixel_slope)
