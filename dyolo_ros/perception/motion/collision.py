"""The time until the first track reaches the camera's plane inside the corridor."""

import math

import numpy as np

from dyolo_ros.errors import InputError
from dyolo_ros.perception.motion.edge_model import WIDTH
from dyolo_ros.perception.motion.motions import Motions

_SIGNIFICANCE = 2.0  # standard deviations
_ENTERING_SIGNIFICANCE, _NEW_TRACK_ENTERING_SIGNIFICANCE = 2.7, 4.0  # higher: tested for every parked car
_CONVERGED_RATE_STD = 0.1  # of 1 / time to collision, per second


def validate_corridor_half_width(value: float) -> float:
    """Return `value`, or raise `InputError` if it is negative or not finite."""
    if not 0 <= value < math.inf:
        raise InputError(f"corridor_half_width must be at least 0 metres and finite, got {value:g}")
    return value


@np.errstate(all="ignore")  # a track that has not been ranged is NaN, which fails every comparison
def compute_time_to_collision(motions: Motions, corridor_half_width: float) -> float:
    """Return the smallest time to collision of `motions` at constant velocity, in seconds, or infinity.

    An object counts if any part of it will pass within `corridor_half_width` metres of the level z axis.
    Its lateral velocity must be significant to bring it into the corridor, or to take it out.
    """
    x, _, z, x_velocity, _, z_velocity, _ = motions.states.T
    covariances = motions.covariances
    z_velocity_std = np.sqrt(covariances[:, 5, 5])
    # The velocity of a new track is mostly noise.
    is_converged = z_velocity_std < _CONVERGED_RATE_STD * z
    is_measured = is_converged | (-z_velocity > _SIGNIFICANCE * z_velocity_std)
    collision_times = np.maximum(z, 0) / -z_velocity
    limits = corridor_half_width / motions.get_heights() + motions.states[:, WIDTH] / 2
    x_velocity_std = np.sqrt(covariances[:, 3, 3])
    passing_offsets = np.abs(x + x_velocity * collision_times)
    is_staying = (np.abs(x) < limits) & (
        passing_offsets < limits + _SIGNIFICANCE * x_velocity_std * collision_times
    )
    significances = np.where(is_converged, _ENTERING_SIGNIFICANCE, _NEW_TRACK_ENTERING_SIGNIFICANCE)
    is_entering = (passing_offsets < limits) & (np.abs(x_velocity) > significances * x_velocity_std)
    is_alongside = motions.is_side_truncated & (z < 0)
    is_colliding = (z_velocity < 0) & ~is_alongside & is_measured & (is_staying | is_entering)
    return float(collision_times.min(where=is_colliding, initial=math.inf))
