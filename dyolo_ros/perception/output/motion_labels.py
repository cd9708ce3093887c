"""The range and velocity of each object, as the overlay and the markers show them."""

import numpy as np

from dyolo_ros.perception.ranging.size_priors import FloatArray
from dyolo_ros.perception.tracks import Tracks

_MAX_VELOCITY_STD = 2.0  # m/s, or half of the speed if that is more


def format_range(position: FloatArray) -> str:
    """Return the distance of `position` along the camera's axis, with a decimal only below 10 m."""
    return f"{position[2]:.1f} m" if position[2] < 9.95 else f"{position[2]:.0f} m"


def get_measured_velocities(tracks: Tracks) -> dict[int, FloatArray]:
    """Return the velocities of `tracks` by row index, without those that are still mostly noise."""
    if tracks.velocities is None or tracks.velocity_covariances is None:
        return {}
    max_stds = np.maximum(_MAX_VELOCITY_STD, np.abs(tracks.velocities[:, 2]) / 2)
    indices = np.flatnonzero(tracks.velocity_covariances[:, 2, 2] < max_stds**2)
    return dict(zip(indices.tolist(), tracks.velocities[indices], strict=True))


def format_velocity(velocity: FloatArray) -> str:
    """Return the rate of change of the range, which is negative for an approaching object."""
    return f"{round(velocity[2], 1) + 0.0:+.1f} m/s"  # adding 0.0 turns -0.0 into 0.0
