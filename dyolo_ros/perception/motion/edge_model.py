"""The measurement model: the four box edges of an upright cuboid that is aligned with the level frame.

A state is x, y and z of the near face's centre, their velocities, and the width. Its unit of length is the
object's own height, because a box determines the state only up to scale.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.perception.ranging.box_angles import BoxAngles
from dyolo_ros.perception.ranging.inverse_distance import CONTACT_DEPTH_FRACTION, ROOF_DEPTH_FRACTION
from dyolo_ros.perception.ranging.size_priors import FloatArray, SizePriors
from dyolo_ros.perception.tracking.box_noise import EDGE_STD_PER_HEIGHT, EDGE_STD_PIXELS

STATE_SIZE = 7
POSITION, VELOCITY, WIDTH = slice(0, 3), slice(3, 6), 6
MIN_DEPTH = 0.1
MAX_FACE_AZIMUTH = np.radians(60)  # further from the axis, the near face turns towards the camera

_HIDDEN_DEPTH_STD = 3.0  # times the depth outside the frame; above 1, since this error persists over frames
_VIBRATION_STD = 0.003  # radians of pitch, which moves the top and the bottom edge together
_VIBRATION_COVARIANCE = np.outer([0, 1, 0, 1], [0, 1, 0, 1]) * _VIBRATION_STD**2
_EDGE_SIGNS = np.array([[-1], [-1], [1], [1]])  # the outward direction of each edge
_HALF_OFFSETS = np.array([[-0.5], [0.5]])
_IDENTITY = np.eye(4)


class EdgeMeasurements(NamedTuple):
    """The linearised measurements of N tracks. An edge that is not used has a zero row."""

    innovations: FloatArray  # (N, 4) the measured minus the predicted edges
    jacobians: FloatArray  # (N, 4, STATE_SIZE)
    covariances: FloatArray  # (N, 4, 4)


def linearise_edges(
    states: FloatArray, sizes: SizePriors, angles: BoxAngles, variance_factors: NDArray[np.floating]
) -> EdgeMeasurements:
    """Compare `states` (N, STATE_SIZE), of objects with the proportions of `sizes`, with `angles`.

    `variance_factors` (N,) multiply the variance of a confident box's edges.
    """
    x, y, z, *_, width = states.T.copy()
    lengths = sizes.length / sizes.height
    innovations, jacobians = np.empty((4, len(x))), np.zeros((4, STATE_SIZE, len(x)))

    # The side of an off-axis object is visible, so its inner edge is a far corner.
    corner_x = x + _HALF_OFFSETS * width
    corner_z = z + lengths * (corner_x * _HALF_OFFSETS < 0)
    squared_distances = corner_x**2 + corner_z**2
    innovations[::2] = angles.azimuths[::2] - np.arctan2(corner_x, corner_z)
    jacobians[::2, 0], jacobians[::2, 2] = corner_z / squared_distances, -corner_x / squared_distances
    jacobians[::2, WIDTH] = _HALF_OFFSETS * jacobians[::2, 0]

    # The top and bottom edges are measured where the ray through the box centre meets the near face.
    azimuths = angles.azimuths[1]
    incidences = np.minimum(np.maximum(azimuths, -MAX_FACE_AZIMUTH), MAX_FACE_AZIMUTH)
    normal_x, normal_z = np.sin(azimuths - incidences), np.cos(azimuths - incidences)
    depths = np.empty((2, len(x)))
    depths[:] = np.maximum(x * normal_x + z * normal_z, MIN_DEPTH)
    depths[0] += ROOF_DEPTH_FRACTION * lengths * (y > 0.5)
    depths[1] += CONTACT_DEPTH_FRACTION * lengths
    depth_gradients = np.zeros((2, STATE_SIZE, len(x)))
    depth_gradients[:, 0], depth_gradients[:, 2] = normal_x, normal_z
    hidden_fractions = np.zeros_like(depths)
    # If the near face has left the frame, they are measured where the object's side crosses the border.
    if (is_side_truncated := angles.is_truncated[0] != angles.is_truncated[2]).any():
        depth_per_x = 1 / np.tan(np.where(angles.is_truncated[0], angles.azimuths[0], angles.azimuths[2]))
        side_gradients = np.zeros((STATE_SIZE, len(x)))
        side_gradients[0], side_gradients[WIDTH] = depth_per_x, (angles.is_truncated[0] - 0.5) * depth_per_x
        side_depths = x * depth_per_x + width * side_gradients[WIDTH]
        is_side_on = is_side_truncated & (incidences == azimuths) & (side_depths > depths)
        np.copyto(hidden_fractions, 1 - depths / side_depths, where=is_side_on)
        np.copyto(depths, side_depths, where=is_side_on)
        np.copyto(depth_gradients, side_gradients, where=is_side_on[:, None])
    inverse_distances = np.cos(incidences) / depths
    slopes = (y + _HALF_OFFSETS) * inverse_distances
    innovations[1::2] = angles.slopes[1::2] - slopes
    jacobians[1::2] = (-slopes / depths)[:, None] * depth_gradients
    jacobians[1::2, 1] = inverse_distances

    # A truncated edge is only a lower bound on the object's extent.
    is_used = ~angles.is_truncated | (innovations * _EDGE_SIGNS > 0)
    variances = (EDGE_STD_PIXELS * angles.pixel_slope) ** 2 + (
        EDGE_STD_PER_HEIGHT * inverse_distances[1]
    ) ** 2
    variances *= variance_factors
    variances[1::2] += (_HIDDEN_DEPTH_STD * hidden_fractions * slopes) ** 2
    variances[::2] += (sizes.width_variation / sizes.height * inverse_distances[1]) ** 2
    return EdgeMeasurements(
        (innovations * is_used).T,
        (jacobians * is_used[:, None]).transpose(2, 0, 1).copy(),
        variances.T[:, None] * _IDENTITY + _VIBRATION_COVARIANCE,
    )
