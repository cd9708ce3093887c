"""Conversions between the rotations and poses of geometry_msgs and matrices. Quaternions are x, y, z, w."""

import math
from collections.abc import Sequence

import numpy as np

from dyolo_ros.perception.ranging.size_priors import FloatArray

_CROSS_MATRIX_BASIS = np.cross(np.eye(3), np.eye(3)[:, None]).reshape(3, 9)


def compute_cross_matrices(vectors: FloatArray) -> FloatArray:
    """Return for each of `vectors` (..., 3) the matrix M for which M @ other is cross(vector, other)."""
    return (vectors @ _CROSS_MATRIX_BASIS).reshape(*vectors.shape, 3)


def build_pose_matrix(pose_fields: Sequence[float]) -> FloatArray:
    """Return the 4x4 homogeneous matrix for `pose_fields`: a translation, then a unit quaternion."""
    translation_x, translation_y, translation_z, x, y, z, w = pose_fields
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w), translation_x],
            [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w), translation_y],
            [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y), translation_z],
            [0.0, 0.0, 0.0, 1.0],
        ]
    )


def invert_pose(pose: FloatArray) -> FloatArray:
    """Return the inverse of the rigid 4x4 `pose`."""
    inverse = np.eye(4)
    inverse[:3, :3], inverse[:3, 3] = pose[:3, :3].T, -pose[:3, 3] @ pose[:3, :3]
    return inverse


def interpolate_pose(start_pose: Sequence[float], end_pose: Sequence[float], fraction: float) -> list[float]:
    """Return the pose at `fraction` from `start_pose` to `end_pose`, which differ by a small rotation."""
    start_fields, end_fields = np.array(start_pose), np.array(end_pose)
    if start_fields[3:] @ end_fields[3:] < 0:  # a quaternion and its negation are the same rotation
        end_fields[3:] *= -1
    fields = start_fields + fraction * (end_fields - start_fields)
    fields[3:] /= math.hypot(*fields[3:]) or math.nan
    return list(fields.tolist())


def compute_quaternion(rotation: FloatArray) -> FloatArray:
    """Return the unit quaternion of the 3x3 matrix `rotation`."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = rotation.tolist()
    # Row i is the quaternion times 4 times its component i, so the largest diagonal is the most accurate.
    rows = (
        (1 + xx - yy - zz, xy + yx, xz + zx, zy - yz),
        (xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx),
        (xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy),
        (zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz),
    )
    row = rows[max(range(4), key=lambda index: rows[index][index])]
    return np.array(row) / math.hypot(*row)
