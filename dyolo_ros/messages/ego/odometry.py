"""The vehicle's twist, from nav_msgs/Odometry."""

from typing import NamedTuple

import numpy as np

from dyolo_ros.errors import FrameError
from dyolo_ros.messages.cdr import CdrReader, Ros1Reader
from dyolo_ros.messages.geometry import compute_cross_matrices
from dyolo_ros.perception.ranging.size_priors import FloatArray

_POSE_FIELD_COUNT, _TWIST_FIELD_COUNT = 7 + 36, 6 + 36  # each with its covariance
_MIN_UNMEASURED_VARIANCE = 1e3


class Twist(NamedTuple):
    """The velocity of a frame over the ground, in its own axes."""

    velocities: FloatArray  # (6,) linear in m/s, then angular in rad/s
    covariance: FloatArray  # (6, 6)

    def transform_to_frame(self, pose: FloatArray) -> "Twist":
        """Return the twist of a rigidly attached frame, whose 4x4 pose in this twist's frame is `pose`."""
        adjoint = np.zeros((6, 6))
        adjoint[:3, :3] = adjoint[3:, 3:] = pose[:3, :3].T
        adjoint[:3, 3:] = -pose[:3, :3].T @ compute_cross_matrices(pose[:3, 3])
        return Twist(adjoint @ self.velocities, adjoint @ self.covariance @ adjoint.T)


class Odometry(NamedTuple):
    """The fields of nav_msgs/Odometry that give the vehicle's velocity."""

    stamp: float
    child_frame: str  # the frame of the twist
    twist_fields: FloatArray  # (42,) the velocities, then their covariance


def deserialize_odometry(serialized: bytes | memoryview, *, ros1: bool = False) -> Odometry:
    """Deserialize a nav_msgs/Odometry. Raise `FrameError` if it is truncated or its twist is not finite."""
    reader = (Ros1Reader if ros1 else CdrReader)(serialized)
    stamp = reader.read_integer("i") + reader.read_integer("I") * 1e-9
    reader.read_string()  # header.frame_id, which applies only to the pose
    child_frame = reader.read_string()
    twist_fields = reader.read_float64_array(_POSE_FIELD_COUNT + _TWIST_FIELD_COUNT)[_POSE_FIELD_COUNT:]
    if not np.isfinite(twist_fields[:6]).all():
        raise FrameError("the twist is not finite")
    return Odometry(stamp, child_frame, twist_fields)


def interpolate_twist(start_odometry: Odometry, end_odometry: Odometry, fraction: float) -> Twist:
    """Return the twist at `fraction` from `start_odometry` to `end_odometry`, without extrapolating."""
    start_velocities, end_velocities = start_odometry.twist_fields[:6], end_odometry.twist_fields[:6]
    velocities = start_velocities + min(fraction, 1.0) * (end_velocities - start_velocities)
    variances = end_odometry.twist_fields[6::7]
    # Wheel odometry marks an axis that it does not measure with a velocity of 0 and a huge variance.
    is_unmeasured = (end_velocities == 0) & (variances >= _MIN_UNMEASURED_VARIANCE)
    is_valid = (variances > 0) & (variances < np.inf) & ~is_unmeasured
    return Twist(velocities, np.diag(np.where(is_valid, variances, 0.0)))
