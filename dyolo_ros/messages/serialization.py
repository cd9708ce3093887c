"""Serialization of results to CDR, for `publish(bytes)` and for bags.

This is much faster than populating message objects. Each `header` parameter accepts any object with the
fields of std_msgs/Header.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.imaging.image import Image
from dyolo_ros.messages.cdr import CdrWriter
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.ranging.position import UNKNOWN_VARIANCE

_RESULT_FIELD_COUNT = 44  # score (1), pose (7) and covariance (36)
_BOX_FIELD_COUNT = 5  # centre (2), angle (1) and size (2)
_PADDING = bytes(8)


def get_stamp_seconds(header: Any) -> float:
    return float(header.stamp.sec + header.stamp.nanosec * 1e-9)


def serialize_detections(header: Any, detections: Detections) -> bytes:
    """Serialize a vision_msgs/Detection2DArray, with `header` on the array and on each detection."""
    fields = build_result_fields(
        detections.scores, detections.positions, detections.covariances, _BOX_FIELD_COUNT
    )
    xyxy = detections.xyxy.astype(np.float64)
    fields[:, -5:-3] = (xyxy[:, :2] + xyxy[:, 2:]) / 2  # bbox.center.position
    fields[:, -2:] = xyxy[:, 2:] - xyxy[:, :2]  # bbox.size_x, bbox.size_y
    track_ids = [""] * len(detections) if detections.track_ids is None else detections.track_ids.tolist()
    return serialize_detection_array(header, detections.names, track_ids, fields)


def build_result_fields(
    scores: NDArray[np.float32],
    positions: NDArray[np.float64] | None,
    covariances: NDArray[np.float64] | None,
    box_field_count: int,
) -> NDArray[np.float64]:
    """Return a row per detection: the float64 fields of its result, then `box_field_count` zeros."""
    fields = np.zeros((len(scores), _RESULT_FIELD_COUNT + box_field_count), "<f8")
    # Without a position, ROS's default covariance of 0 would assert an obstacle exactly at the camera.
    fields[:, 8:44:7] = UNKNOWN_VARIANCE
    fields[:, 0] = scores
    if positions is not None and covariances is not None:
        fields[:, 1:4] = positions
        fields[:, 8:44].reshape(-1, 6, 6)[:, :3, :3] = covariances
    fields[:, 7] = 1  # orientation.w
    return fields


def serialize_detection_array(
    header: Any, names: Sequence[str], track_ids: Sequence[int | str], fields: NDArray[np.float64]
) -> bytes:
    """Serialize a Detection2DArray or a Detection3DArray, which differ only in the box within `fields`."""
    writer = CdrWriter().write_header(header)
    header_bytes = bytes(writer.body)
    offset = len(writer.write_numbers("I", len(names)).body) % 8
    chunks: list[bytes] = []
    rows = fields.view(f"V{8 * fields.shape[1]}").ravel().tolist()
    for name, row, track_id in zip(names, rows, track_ids, strict=True):
        # Each part includes its padding, which depends on the offset modulo 8.
        padding_length = -offset % 4
        name_bytes = _serialize_result_start(name, (offset + padding_length + len(header_bytes)) % 8)
        id_bytes = _serialize_track_id(track_id)
        chunks += _PADDING[:padding_length], header_bytes, name_bytes, row, id_bytes
        offset = len(id_bytes)
    return writer.to_bytes(b"".join(chunks))


def serialize_float32(value: float) -> bytes:
    """Serialize `value` as a std_msgs/Float32."""
    return CdrWriter().write_numbers("f", value).to_bytes()


def serialize_label_info(header: Any, class_names: Sequence[str], min_score: float) -> bytes:
    """Serialize a vision_msgs/LabelInfo that maps indices to `class_names`, with threshold `min_score`."""
    writer = CdrWriter().write_header(header).write_numbers("I", len(class_names))
    for index, name in enumerate(class_names):
        writer.write_numbers("H", index).write_string(name)
    return writer.write_numbers("f", min_score).to_bytes()


def serialize_image(header: Any, image: Image) -> bytes:
    """Serialize `image` as a sensor_msgs/Image with the encoding bgr8."""
    height, width = image.shape[:2]
    writer = CdrWriter().write_header(header).write_numbers("I", height, width).write_string("bgr8")
    writer.write_numbers("B", 0).write_numbers("I", width * 3, image.size)  # is_bigendian, step, len(data)
    return writer.to_bytes(np.ascontiguousarray(image).data)


@lru_cache(maxsize=1024)
def _serialize_result_start(class_name: str, offset: int) -> bytes:
    """Return the length of `results` (1) and `class_name`, padded from `offset` to the float64 fields."""
    writer = CdrWriter().write_bytes(bytes(offset), 1).write_numbers("I", 1).write_string(class_name)
    return bytes(writer.write_bytes(b"", 8).body[offset:])


@lru_cache(maxsize=1024)
def _serialize_track_id(track_id: int | str) -> bytes:
    return bytes(CdrWriter().write_string(str(track_id)).body)
