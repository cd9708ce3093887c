"""Serialization of 3D detections as markers for RViz and Foxglove."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from dyolo_ros.messages.cdr import CdrWriter
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.output.drawing import get_class_colour
from dyolo_ros.perception.output.motion_labels import format_range, format_velocity, get_measured_velocities
from dyolo_ros.perception.ranging.position import UNKNOWN_VARIANCE

_TYPE_ARROW, _TYPE_SPHERE, _TYPE_TEXT_VIEW_FACING = 0, 2, 9
_ACTION_ADD, _ACTION_DELETE_ALL = 0, 3
_IDENTITY_QUATERNION = (0, 0, 0, 1)
_MIN_SCALE_METRES = 0.5
_MIN_ARROW_SPEED = 0.5  # m/s
_ARROW_SCALE = (0.15, 0.4, 0.0)  # the diameters of the shaft and the head; 0 selects the default head length


class _Marker(NamedTuple):
    namespace: str = ""
    id: int = 0
    type: int = 0
    position: Sequence[float] = (0, 0, 0)
    scale: Sequence[float] = (0, 0, _MIN_SCALE_METRES)
    rgba: Sequence[float] = (1, 1, 1, 1)
    text: str = ""
    action: int = _ACTION_ADD
    points: Sequence[Sequence[float]] = ()


def serialize_markers(header: Any, detections: Detections, lifetime_seconds: float = 1.5) -> bytes:
    """Serialize a visualization_msgs/MarkerArray that deletes all previous markers.

    Args:
        header: The header of every marker.
        detections: Each ranged track, or each ranged detection if there are no 3D tracks, gets a text label
            and a two-sigma covariance ellipsoid. An arrow shows one second of a track's relative motion.
        lifetime_seconds: The time after which the viewer removes the markers.
    """
    markers = [_Marker(action=_ACTION_DELETE_ALL), *_create_object_markers(detections)]
    writer = CdrWriter().write_numbers("I", len(markers))
    for marker in markers:
        _write_marker(writer, header, marker, lifetime_seconds)
    return writer.to_bytes()


def _write_marker(writer: CdrWriter, header: Any, marker: _Marker, lifetime_seconds: float) -> None:
    """Append `marker` to `writer` as a visualization_msgs/Marker, with unused fields left empty."""
    writer.write_header(header).write_string(marker.namespace)
    writer.write_numbers("i", marker.id, marker.type, marker.action)
    writer.write_numbers("d", *marker.position, *_IDENTITY_QUATERNION, *marker.scale)
    writer.write_numbers("f", *marker.rgba)
    writer.write_numbers("I", *divmod(round(lifetime_seconds * 1e9), 10**9))
    writer.write_numbers("B", 0)  # frame_locked
    writer.write_numbers("I", len(marker.points))
    for point in marker.points:
        writer.write_numbers("d", *point)
    writer.write_numbers("I", 0).write_string("")  # colors, texture_resource
    writer.write_numbers("I", 0, 0).write_string("")  # texture.header
    writer.write_string("").write_numbers("I", 0, 0)  # texture.format, texture.data, uv_coordinates
    writer.write_string(marker.text)
    writer.write_string("").write_string("").write_numbers("I", 0)  # mesh_resource, mesh_file
    writer.write_numbers("B", 0)  # mesh_use_embedded_materials


def _create_object_markers(detections: Detections) -> Iterator[_Marker]:
    tracks = detections.tracks
    objects = detections if tracks is None else tracks
    if objects.positions is None or objects.covariances is None:
        return
    variances, names = objects.covariances.diagonal(axis1=1, axis2=2), objects.names
    velocities = {} if tracks is None else get_measured_velocities(tracks)
    for index in np.flatnonzero(variances[:, 2] < UNKNOWN_VARIANCE).tolist():
        position = objects.positions[index]
        x, y, z = position.tolist()
        scale = np.maximum(4 * np.sqrt(variances[index]), _MIN_SCALE_METRES).tolist()
        rgb = [value / 255 for value in reversed(get_class_colour(objects.class_ids[index]))]
        track_suffix = "" if objects.track_ids is None else f" #{objects.track_ids[index]}"
        label_lines = [f"{names[index]}{track_suffix}", format_range(position)]
        velocity = velocities.get(index)
        if velocity is not None:
            label_lines.append(format_velocity(velocity))
        label_position = x, y - scale[1] / 2 - 2 * _MIN_SCALE_METRES, z  # above the ellipsoid
        yield _Marker("objects", index, _TYPE_SPHERE, (x, y, z), scale, (*rgb, 0.7))
        yield _Marker("labels", index, _TYPE_TEXT_VIEW_FACING, label_position, text="\n".join(label_lines))
        if velocity is not None and math.hypot(*velocity) >= _MIN_ARROW_SPEED:
            points = (0, 0, 0), velocity.tolist()
            yield _Marker("velocities", index, _TYPE_ARROW, (x, y, z), _ARROW_SCALE, (*rgb, 1), points=points)
