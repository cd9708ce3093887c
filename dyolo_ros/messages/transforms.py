"""A TF tree that gives the pose of a camera, and its height and orientation relative to the road."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.errors import InputError
from dyolo_ros.messages.ego.history import HISTORY_SECONDS, StampedHistory
from dyolo_ros.messages.geometry import build_pose_matrix, interpolate_pose, invert_pose
from dyolo_ros.messages.serialization import get_stamp_seconds
from dyolo_ros.perception.calibration import Mount
from dyolo_ros.perception.calibration.mount import compute_upright_rotation

BODY_FRAME = "base_link"  # REP 105: fixed to the vehicle, with z up

_MIN_IMAGE_PLANE_COMPONENT = 0.1  # of the unit down vector
_MAX_UPWARD_PITCH_SINE = 0.5  # the z axis of a body frame points up, and that of an optical frame does not
_IDENTITY_POSE = np.eye(4)


class TransformTree:
    """The static transforms, and the recent dynamic ones.

    The GIL lets one thread add transforms while others read. Each `transforms` parameter takes objects
    with the fields of geometry_msgs/TransformStamped.
    """

    def __init__(self) -> None:
        self.static_revision = 0  # increases after each change to the static transforms
        self._static_links: dict[str, tuple[str, NDArray[Any]]] = {}  # by child: its parent and its pose
        self._dynamic_links: dict[str, StampedHistory[tuple[str, list[float]]]] = {}

    def add_transforms(self, transforms: Iterable[Any]) -> None:
        """Store `transforms` from /tf_static."""
        for child, parent, pose_fields in map(_parse_transform, transforms):
            self._static_links[child] = parent, build_pose_matrix(pose_fields)
        self.static_revision += 1

    def add_dynamic_transforms(self, transforms: Iterable[Any]) -> None:
        """Store `transforms` from /tf."""
        for transform in transforms:
            child, parent, pose_fields = _parse_transform(transform)
            stamp = get_stamp_seconds(transform.header)
            if child not in self._dynamic_links:  # a tracker may publish a new frame for each object
                self._dynamic_links = {
                    name: history
                    for name, history in self._dynamic_links.items()
                    if abs(stamp - history.samples[-1][0]) < HISTORY_SECONDS
                }
            self._dynamic_links.setdefault(child, StampedHistory()).add_sample(stamp, (parent, pose_fields))

    def get_frame_names(self) -> list[str]:
        """Return the name of every static parent and child frame, sorted."""
        links = self._static_links.copy()
        return sorted({*links, *(parent for parent, _ in links.values())})

    def compute_mount(self, optical_frame: str, ground_frame: str) -> Mount | None:
        """Return the camera's mount, or None if the two frames are not connected.

        Args:
            optical_frame: The camera's optical frame, with z forward and y down.
            ground_frame: A frame on the road surface, with z up.

        Raises:
            InputError: The pose is not plausible for a camera on a road vehicle.
        """
        pose = self.compute_pose(optical_frame, ground_frame)
        return None if pose is None else Mount(float(pose[2, 3]), get_down_vector(pose, optical_frame))

    def compute_rotation(self, optical_frame: str, level_frame: str) -> int | None:
        """Return the degrees clockwise that make the camera's frames upright.

        The result is None if `optical_frame` is not connected to `level_frame`, a frame with z up at any
        height, or if its pose is not plausible for a camera on a road vehicle.
        """
        pose = self.compute_pose(optical_frame, level_frame)
        try:
            return None if pose is None else compute_upright_rotation(get_down_vector(pose, optical_frame))
        except InputError:
            return None

    def compute_pose(
        self, frame: str, reference_frame: str, stamp: float | None = None
    ) -> NDArray[Any] | None:
        """Return the 4x4 pose of `frame` in `reference_frame`, or None if they are not connected.

        Dynamic transforms are used only with a `stamp`, in seconds.
        """
        poses = self._compute_poses_in_ancestors(frame, stamp)
        if reference_frame in poses:
            return poses[reference_frame]
        reference_poses = self._compute_poses_in_ancestors(reference_frame, stamp)
        common_ancestor = next((ancestor for ancestor in poses if ancestor in reference_poses), None)
        if common_ancestor is None:
            return None
        return invert_pose(reference_poses[common_ancestor]) @ poses[common_ancestor]

    def _compute_poses_in_ancestors(self, frame: str, stamp: float | None) -> dict[str, NDArray[Any]]:
        """Return the 4x4 pose of `frame` relative to itself and to each ancestor, nearest first."""
        frame = frame.lstrip("/")
        poses: dict[str, NDArray[Any]] = {frame: _IDENTITY_POSE}
        while link := self._static_links.get(frame) or self._interpolate_link(frame, stamp):
            parent, pose = link
            if parent in poses:  # the transforms form a cycle
                break
            poses[parent] = pose @ poses[frame]
            frame = parent
        return poses

    def _interpolate_link(self, child: str, stamp: float | None) -> tuple[str, NDArray[Any]] | None:
        """Return the parent of `child` and the pose in it at `stamp`, or None without a recent transform."""
        history = self._dynamic_links.get(child)
        if stamp is None or history is None or not (interval := history.find_interval(stamp)):
            return None
        (start_parent, start_pose), (parent, end_pose), fraction = interval
        if start_parent != parent:
            return None
        return parent, build_pose_matrix(interpolate_pose(start_pose, end_pose, fraction))


def get_down_vector(pose: NDArray[Any], optical_frame: str) -> tuple[float, float, float]:
    """Return the downward unit vector in `optical_frame`. Raise `InputError` if `pose` is not plausible."""
    down_x, down_y, down_z = (-pose[2, :3]).tolist()
    if not (math.hypot(down_x, down_y) >= _MIN_IMAGE_PLANE_COMPONENT and -down_z <= _MAX_UPWARD_PITCH_SINE):
        raise InputError(
            f"the TF frame {optical_frame} is not the optical frame of a road camera: expected its z axis "
            f"to point forward, got an upward component of {-down_z:.2f}"
        )
    return down_x, down_y, down_z


def _parse_transform(stamped_transform: Any) -> tuple[str, str, list[float]]:
    """Return the child frame, the parent frame and the pose fields of a geometry_msgs/TransformStamped."""
    translation, rotation = stamped_transform.transform.translation, stamped_transform.transform.rotation
    return (
        stamped_transform.child_frame_id.lstrip("/"),
        stamped_transform.header.frame_id.lstrip("/"),
        [translation.x, translation.y, translation.z, rotation.x, rotation.y, rotation.z, rotation.w],
    )
