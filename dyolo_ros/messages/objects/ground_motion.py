"""Velocities over the ground, and the headings and centres that follow from them."""

from typing import NamedTuple

import numpy as np

from dyolo_ros.messages.ego.odometry import Twist
from dyolo_ros.messages.geometry import compute_cross_matrices, compute_quaternion
from dyolo_ros.messages.objects.detections_3d import TrackPoses
from dyolo_ros.perception.ranging.position import UNKNOWN_VARIANCE
from dyolo_ros.perception.ranging.size_priors import FloatArray
from dyolo_ros.perception.tracks import Tracks

_MIN_HEADING_SPEED = 0.5  # m/s
_HEADING_SIGNIFICANCE = 3.0  # standard deviations of the speed
_CENTRE_STD = 0.15  # along the camera's axis, as a fraction of the length, which is not observed


class GroundMotions(NamedTuple):
    """N objects, each with its own frame: x is along its length and z is up."""

    centres: FloatArray  # (N, 3) in the frame of the output
    centre_covariances: FloatArray  # (N, 3, 3)
    orientations: FloatArray  # (N, 4) quaternions of the object's frame in the frame of the output
    yaw_variances: FloatArray  # (N,) `UNKNOWN_VARIANCE` if the velocity gives no heading
    velocities: FloatArray  # (N, 3) over the ground, in the object's frame
    velocity_covariances: FloatArray  # (N, 3, 3)


def compute_ground_motions(tracks: Tracks, poses: TrackPoses, camera_twist: Twist) -> GroundMotions:
    """Add `camera_twist` to the velocities of `tracks`, and align each moving object with its velocity."""
    velocities, covariances = _compute_level_velocities(tracks, camera_twist)
    squared_speeds = velocities[:, 0] ** 2 + velocities[:, 1] ** 2
    speed_variances = covariances[:, 0, 0] + covariances[:, 1, 1]
    has_heading = squared_speeds > _MIN_HEADING_SPEED**2 + _HEADING_SIGNIFICANCE**2 * speed_variances
    yaws = np.arctan2(velocities[:, 1], velocities[:, 0]) * has_heading
    cosines, sines = np.cos(yaws), np.sin(yaws)
    rotations = np.zeros((len(yaws), 3, 3))  # from the level axes to the object's frame
    rotations[:, 0, 0] = rotations[:, 1, 1] = cosines
    rotations[:, 0, 1], rotations[:, 1, 0], rotations[:, 2, 2] = sines, -sines, 1
    covariances = rotations @ covariances @ rotations.transpose(0, 2, 1)
    yaw_variances = np.full(len(yaws), UNKNOWN_VARIANCE)
    np.divide(covariances[:, 1, 1], squared_speeds, out=yaw_variances, where=has_heading)

    # At any heading, the nearest part of the box stays at the measured distance.
    lengths, forward_axes = poses.sizes[:, 0], poses.axes[:, 0]
    depths = np.abs(cosines) * lengths + np.abs(sines) * poses.sizes[:, 1]
    x, y, z, w = compute_quaternion(poses.axes).tolist()
    return GroundMotions(
        poses.positions + np.outer(depths / 2, forward_axes),
        poses.covariances
        + (_CENTRE_STD * lengths[:, None, None]) ** 2 * np.outer(forward_axes, forward_axes),
        np.outer(np.cos(yaws / 2), (x, y, z, w)) + np.outer(np.sin(yaws / 2), (y, -x, w, -z)),
        yaw_variances,
        (rotations @ velocities[..., None])[..., 0],
        covariances,
    )


def _compute_level_velocities(tracks: Tracks, camera_twist: Twist) -> tuple[FloatArray, FloatArray]:
    """Return the velocities over the ground and their covariances, along `tracks.axes`."""
    assert tracks.positions is not None and tracks.axes is not None
    assert tracks.velocities is not None and tracks.velocity_covariances is not None
    # A point that is fixed in the optical frame moves at: linear + cross(angular, position).
    jacobians = np.empty((len(tracks), 3, 6))
    jacobians[..., :3], jacobians[..., 3:] = np.eye(3), compute_cross_matrices(-tracks.positions)
    velocities = tracks.velocities + jacobians @ camera_twist.velocities
    covariances = tracks.velocity_covariances + jacobians @ camera_twist.covariance @ jacobians.transpose(
        0, 2, 1
    )
    return velocities @ tracks.axes, tracks.axes.T @ covariances @ tracks.axes
