"""Serialization of Autoware's TrackedObjects and DetectedObjectsWithFeature.

Each object is a prefix that is aligned to 4 bytes, and a body that is aligned to 8 bytes. In their dtypes,
a uint8 or bool with its padding is one wider little-endian integer.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from dyolo_ros.messages.cdr import CdrWriter
from dyolo_ros.messages.objects.ground_motion import GroundMotions
from dyolo_ros.model_files.class_names import normalise_class_name
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.ranging.position import UNKNOWN_VARIANCE
from dyolo_ros.perception.tracks import Tracks

# The constants of ObjectClassification and TrackedObjectKinematics. Shape.BOUNDING_BOX is 0.
_LABELS_BY_CLASS = {"car": 1, "truck": 2, "bus": 3, "trailer": 4, "motorbike": 5, "bicycle": 6, "person": 7}
_UNKNOWN_LABEL = 0
_ORIENTATION_UNAVAILABLE, _ORIENTATION_SIGN_UNKNOWN = 0, 1

_CLASSIFICATION_FIELDS: list[Any] = [
    ("existence_probability", "<f4"),
    ("classification_count", "<u4"),
    ("label", "<u4"),
    ("probability", "<f4"),
]
_POSE_FIELDS: list[Any] = [
    ("position", "<f8", 3),
    ("orientation", "<f8", 4),
    ("pose_covariance", "<f8", (6, 6)),
]
_TWIST_FIELDS: list[Any] = [("twist", "<f8", 6), ("twist_covariance", "<f8", (6, 6))]
_SHAPE_FIELDS: list[Any] = [("shape_type", "<u2"), ("footprint_length", "<u4"), ("dimensions", "<f8", 3)]

_TRACKED_PREFIX = np.dtype([("track_id", "<u8"), ("stream_id", "<u8"), *_CLASSIFICATION_FIELDS])
_TRACKED_BODY = np.dtype(
    [
        *_POSE_FIELDS,
        *_TWIST_FIELDS,
        ("acceleration", "<f8", 6),
        ("acceleration_covariance", "<f8", (6, 6)),
        ("orientation_availability", "u1"),
        ("is_stationary", "u1"),
        *_SHAPE_FIELDS,
    ]
)
_ROI_PREFIX = np.dtype(_CLASSIFICATION_FIELDS)
_ROI_BODY = np.dtype(
    [
        *_POSE_FIELDS,
        ("has_position_covariance_and_orientation_availability", "<u8"),
        *_TWIST_FIELDS,
        ("has_twist_and_twist_covariance", "<u2"),
        *_SHAPE_FIELDS,
        ("cluster", "<u4", 12),
        ("offset", "<u4", 2),
        ("height", "<u4"),
        ("width", "<u4"),
        ("do_rectify", "u1"),
    ]
)
_EMPTY_POINT_CLOUD = (0, 0, 1, *[0] * 9)  # 1 is the length of the empty frame_id, with its terminator
_UNKNOWN_COVARIANCE = UNKNOWN_VARIANCE * np.eye(6)


def serialize_tracked_objects(header: Any, tracks: Tracks, motions: GroundMotions, stream_id: int) -> bytes:
    """Serialize an autoware_perception_msgs/TrackedObjects.

    Args:
        header: The header, with the frame of `motions`.
        tracks: The tracks. One without a position is omitted, since it would be an obstacle at the camera.
        motions: The motion of each of `tracks`.
        stream_id: 64 bits that follow the track id in each `object_id`.
    """
    prefixes = _build_prefixes(_TRACKED_PREFIX, tracks)
    prefixes["track_id"], prefixes["stream_id"] = tracks.track_ids, stream_id
    bodies = np.zeros(len(tracks), _TRACKED_BODY)
    for name in ("pose_covariance", "twist_covariance", "acceleration_covariance"):
        bodies[name] = _UNKNOWN_COVARIANCE
    bodies["position"], bodies["orientation"] = motions.centres, motions.orientations
    bodies["pose_covariance"][:, :3, :3] = motions.centre_covariances
    bodies["pose_covariance"][:, 5, 5] = motions.yaw_variances
    bodies["twist"][:, :3] = motions.velocities
    bodies["twist_covariance"][:, :3, :3] = motions.velocity_covariances
    bodies["orientation_availability"] = np.where(
        motions.yaw_variances < UNKNOWN_VARIANCE, _ORIENTATION_SIGN_UNKNOWN, _ORIENTATION_UNAVAILABLE
    )
    bodies["dimensions"] = tracks.sizes
    if not (has_position := tracks.has_position).all():
        prefixes, bodies = prefixes[has_position], bodies[has_position]
    return _serialize_objects(header, prefixes, bodies)


def serialize_rois(header: Any, detections: Detections) -> bytes:
    """Serialize a tier4_perception_msgs/DetectedObjectsWithFeature, with the fields that fusion reads."""
    bodies = np.zeros(len(detections), _ROI_BODY)
    corners = np.rint(detections.xyxy)
    bodies["orientation"], bodies["cluster"] = (0, 0, 0, 1), _EMPTY_POINT_CLOUD
    bodies["offset"] = corners[:, :2]
    bodies["width"], bodies["height"] = (corners[:, 2:] - corners[:, :2]).T
    return _serialize_objects(header, _build_prefixes(_ROI_PREFIX, detections), bodies)


@lru_cache
def _build_label_table(class_names: tuple[str, ...]) -> NDArray[np.int64]:
    return np.array(
        [_LABELS_BY_CLASS.get(normalise_class_name(name), _UNKNOWN_LABEL) for name in class_names]
    )


def _build_prefixes(dtype: DTypeLike, objects: Detections | Tracks) -> NDArray[Any]:
    prefixes = np.zeros(len(objects), dtype)
    prefixes["existence_probability"] = objects.scores
    prefixes["classification_count"] = prefixes["probability"] = 1
    prefixes["label"] = _build_label_table(objects.class_names)[objects.class_ids]
    return prefixes


def _serialize_objects(header: Any, prefixes: NDArray[Any], bodies: NDArray[Any]) -> bytes:
    """Serialize `header` and the sequence of objects. Only the first one's padding depends on `header`."""
    writer = CdrWriter().write_header(header).write_numbers("I", len(bodies))
    if not len(bodies):
        return writer.to_bytes()
    writer.write_bytes(prefixes[:1].tobytes(), 4).write_bytes(bodies[:1].tobytes(), 8)
    prefix_offset = -bodies.itemsize % 4
    prefix_end = prefix_offset + prefixes.itemsize
    body_offset = prefix_end + -(bodies.itemsize + prefix_end) % 8
    rows = np.zeros((len(bodies), body_offset + bodies.itemsize), np.uint8)
    rows[:, prefix_offset:prefix_end] = prefixes[:, None].view(np.uint8)
    rows[:, body_offset:] = bodies[:, None].view(np.uint8)
    return writer.to_bytes(rows[1:].tobytes())
