"""Serialization of tracks as a vision_msgs/Detection3DArray."""

from typing import Any, NamedTuple

import numpy as np

from dyolo_ros.messages.geometry import compute_quaternion
from dyolo_ros.messages.serialization import build_result_fields, serialize_detection_array
from dyolo_ros.perception.ranging.size_priors import FloatArray
from dyolo_ros.perception.tracks import Tracks

_BOX_FIELD_COUNT = 10  # centre (3), orientation (4) and size (3)


class TrackPoses(NamedTuple):
    """The geometry of N tracks in the frame of an output."""

    positions: FloatArray  # (N, 3) the centre of the near face
    covariances: FloatArray  # (N, 3, 3)
    axes: FloatArray  # (3, 3) whose columns are the directions of the length, width and height
    sizes: FloatArray  # (N, 3)


def transform_tracks(tracks: Tracks, camera_pose: FloatArray) -> TrackPoses:
    """Return the 3D fields of `tracks` in the frame in which the optical frame has the 4x4 `camera_pose`."""
    assert tracks.positions is not None and tracks.covariances is not None
    assert tracks.axes is not None and tracks.sizes is not None
    rotation = camera_pose[:3, :3]
    return TrackPoses(
        tracks.positions @ rotation.T + camera_pose[:3, 3],
        rotation @ tracks.covariances @ rotation.T,
        rotation @ tracks.axes,
        tracks.sizes,
    )


def serialize_detections_3d(header: Any, tracks: Tracks, poses: TrackPoses) -> bytes:
    """Serialize `tracks` at `poses`. Each result's pose is the near face, and its `bbox` the whole object."""
    fields = build_result_fields(tracks.scores, poses.positions, poses.covariances, _BOX_FIELD_COUNT)
    box_fields = fields[:, -_BOX_FIELD_COUNT:]
    box_fields[:, :3] = poses.positions + np.outer(poses.sizes[:, 0] / 2, poses.axes[:, 0])
    box_fields[:, 3:7] = fields[:, 4:8] = compute_quaternion(poses.axes)
    box_fields[:, 7:] = poses.sizes
    return serialize_detection_array(header, tracks.names, tracks.track_ids.tolist(), fields)
