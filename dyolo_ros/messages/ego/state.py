"""The lookup of a camera's pose in `target_frame`, and of its twist over the ground."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dyolo_ros.errors import FrameError, InputError
from dyolo_ros.messages.camera_info import MountCache
from dyolo_ros.messages.ego.history import MAX_TIME_OFFSET_SECONDS, StampedHistory
from dyolo_ros.messages.ego.odometry import Odometry, Twist, deserialize_odometry, interpolate_twist
from dyolo_ros.messages.transforms import BODY_FRAME, get_down_vector
from dyolo_ros.perception.ranging.size_priors import FloatArray

NO_ODOMETRY_TOPIC_REASON = "odometry_topic is not set"
_IDENTITY_POSE = np.eye(4)


class EgoState(NamedTuple):
    """A camera at the stamp of one frame. A string in place of a value is the reason why it is unknown."""

    frame_id: str = ""  # of the 3D outputs
    pose: FloatArray | str = _IDENTITY_POSE  # (4, 4) of the optical frame in `frame_id`
    twist: Twist | str = NO_ODOMETRY_TOPIC_REASON  # of the optical frame


class EgoStateSource:
    """Holds the odometry for all cameras. One thread may add messages while others look up states.

    Args:
        mount_cache: Holds the TF transforms and the ground frame.
        target_frame: The frame of the 3D outputs, or "" for each image's frame.
        odometry_topic: The topic whose messages are passed to `add_odometry`, or "" for none.
    """

    def __init__(self, mount_cache: MountCache, *, target_frame: str, odometry_topic: str) -> None:
        self.transform_tree, self.odometry_topic = mount_cache.transform_tree, odometry_topic
        self.target_frame = target_frame.lstrip("/")
        self._level_frames = (mount_cache.ground_frame, BODY_FRAME)
        self._odometry_history: StampedHistory[Odometry] = StampedHistory()
        self._no_odometry_reason = f"no odometry on {odometry_topic}"
        self._has_static_path_by_frame: dict[str, bool] = {}
        self._get_static_pose = lru_cache(self._compute_static_pose)

    @property
    def needs_dynamic_transforms(self) -> bool:
        """Whether /tf must be read: /tf_static is not known to connect every camera to `target_frame`."""
        has_static_paths = list(self._has_static_path_by_frame.values())
        return bool(self.target_frame) and not (has_static_paths and all(has_static_paths))

    def add_odometry(self, serialized: bytes | memoryview, *, ros1: bool = False) -> None:
        """Store the nav_msgs/Odometry `serialized`. An invalid message is only recorded as a reason."""
        try:
            odometry = deserialize_odometry(serialized, ros1=ros1)
        except FrameError as error:
            self._no_odometry_reason = f"invalid odometry on {self.odometry_topic}: {error}"
            return
        self._odometry_history.add_sample(odometry.stamp, odometry)
        self._no_odometry_reason = (
            f"no odometry on {self.odometry_topic} within {MAX_TIME_OFFSET_SECONDS:g} s of the image's stamp"
        )

    def look_up_state(self, optical_frame: str, stamp: float) -> EgoState:
        """Return the state of the camera with the frame `optical_frame`, at `stamp` seconds."""
        state = EgoState(self.target_frame or optical_frame)
        if state.frame_id.lstrip("/") != optical_frame.lstrip("/"):
            try:
                state = state._replace(pose=self._look_up_target_pose(optical_frame, stamp))
            except InputError as error:
                state = state._replace(pose=str(error))
        if self.odometry_topic:
            try:
                state = state._replace(twist=self._look_up_twist(optical_frame, stamp))
            except InputError as error:
                state = state._replace(twist=str(error))
        return state

    def _look_up_target_pose(self, optical_frame: str, stamp: float) -> FloatArray:
        pose = self._get_static_pose(optical_frame, self.target_frame, self.transform_tree.static_revision)
        self._has_static_path_by_frame[optical_frame] = pose is not None
        if pose is not None:
            return pose
        pose = self.transform_tree.compute_pose(optical_frame, self.target_frame, stamp)
        if pose is None:
            raise InputError(
                f"no transform from {optical_frame!r} to the target_frame {self.target_frame!r} "
                "at the image's stamp"
            )
        return self._validate_pose(pose, optical_frame)

    def _look_up_twist(self, optical_frame: str, stamp: float) -> Twist:
        interval = self._odometry_history.find_interval(stamp)
        if interval is None:
            raise InputError(self._no_odometry_reason)
        child_frame = interval[1].child_frame
        pose = self._get_static_pose(optical_frame, child_frame, self.transform_tree.static_revision)
        if pose is None or not child_frame:
            raise InputError(
                f"no static transform from {optical_frame!r} to the odometry's child_frame_id {child_frame!r}"
            )
        return interpolate_twist(*interval).transform_to_frame(pose)

    def _compute_static_pose(
        self, optical_frame: str, reference_frame: str, _revision: int
    ) -> FloatArray | None:
        """Return the validated pose from /tf_static. `_revision` is only a part of the cache key."""
        pose = self.transform_tree.compute_pose(optical_frame, reference_frame)
        return None if pose is None else self._validate_pose(pose, optical_frame)

    def _validate_pose(self, pose: FloatArray, optical_frame: str) -> FloatArray:
        """Return `pose`. Raise `InputError` if it is not rigid, or `optical_frame` has body axes."""
        if not (math.isfinite(pose.sum()) and abs(np.square(pose[:3, :3]).sum() - 3) < 0.02):
            raise InputError(f"a transform of {optical_frame!r} is not finite, or has no unit quaternion")
        for level_frame in self._level_frames:
            if (level_pose := self.transform_tree.compute_pose(optical_frame, level_frame)) is not None:
                get_down_vector(level_pose, optical_frame)
                break
        return pose
