"""Rendering of labelled boxes on an image."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from dyolo_ros.imaging.image import Image, materialise_bgr
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.output.motion_labels import format_range, format_velocity, get_measured_velocities
from dyolo_ros.perception.ranging.position import UNKNOWN_VARIANCE
from dyolo_ros.perception.tracks import Tracks

# Okabe and Ito's colour-blind-safe palette, as BGR.
_PALETTE = ((0, 159, 230), (167, 121, 204), (233, 180, 86), (66, 228, 240), (115, 158, 0), (0, 94, 213))
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_MAX_LABEL_TO_BOX_WIDTH = 2.0  # except for the shortest label of an object


class _Box(NamedTuple):
    xyxy: Sequence[float]
    class_id: int
    labels: list[str]  # alternatives, from the longest to the shortest
    distance: float = math.inf
    is_detected: bool = True


def get_class_colour(class_id: int) -> tuple[int, int, int]:
    """Return the BGR colour of `class_id`, with components from 0 to 255."""
    return _PALETTE[class_id % len(_PALETTE)]


def draw_detections(image: Image, detections: Detections, *, scale: float = 1.0) -> Image:
    """Return a copy of `image` with labelled boxes. `scale` is its size relative to the source frame.

    A track without a detection has a thin box. Labels never overlap: the nearest objects are labelled first,
    and the others get a shorter label, or none.
    """
    overlay = materialise_bgr(image).copy()
    line_scale = max(1.0, max(image.shape[:2]) / 1000)
    boxes = sorted(_list_boxes(detections), key=lambda box: box.distance)
    corners = [[round(value * scale) for value in box.xyxy] for box in boxes]
    for box, (left, top, right, bottom) in zip(boxes[::-1], corners[::-1], strict=True):
        thickness = round(line_scale) * (2 if box.is_detected else 1)
        cv2.rectangle(overlay, (left, top), (right, bottom), get_class_colour(box.class_id), thickness)
    is_occupied = np.zeros(overlay.shape[:2], bool)
    for box, xyxy in zip(boxes, corners, strict=True):
        _draw_label(overlay, is_occupied, box, xyxy, line_scale)
        if box.is_detected and box.distance < math.inf:  # a farther object's label would be misread there
            left, top, right, bottom = xyxy
            margin = min(right - left, bottom - top) // 8
            is_occupied[top + margin : bottom - margin, left + margin : right - margin] = True
    return overlay


def _draw_label(
    overlay: Image, is_occupied: NDArray[np.bool_], box: _Box, xyxy: list[int], line_scale: float
) -> None:
    """Draw the longest label of `box` that fits above or below `xyxy`, and mark it in `is_occupied`."""
    (left, top, right, bottom), (image_height, image_width) = xyxy, is_occupied.shape
    thickness, font_scale = round(line_scale), 0.4 * line_scale
    for label in box.labels:
        (width, text_height), baseline = cv2.getTextSize(label, _FONT, font_scale, thickness)
        if label != box.labels[-1] and width > _MAX_LABEL_TO_BOX_WIDTH * (right - left):
            continue
        height, x = text_height + baseline, max(0, min((left + right - width) // 2, image_width - width))
        for y in (max(top - height, 0), max(min(bottom, image_height - height), 0)):
            if not is_occupied[y : y + height, x : x + width].any():
                is_occupied[y : y + height, max(x - 2, 0) : x + width + 2] = True
                overlay[y : y + height, x : x + width] = get_class_colour(box.class_id)
                origin = x, y + text_height
                cv2.putText(overlay, label, origin, _FONT, font_scale, (0, 0, 0), thickness, cv2.LINE_AA)
                return


def _list_boxes(detections: Detections) -> list[_Box]:
    """Return each detection, with the labels of its track if that is ranged, and then the other tracks."""
    track_boxes = _build_track_boxes(detections.tracks) if detections.tracks else {}
    track_ids = [None] * len(detections) if detections.track_ids is None else detections.track_ids.tolist()
    boxes = []
    for index, (name, track_id) in enumerate(zip(detections.names, track_ids, strict=True)):
        xyxy, class_id = detections.xyxy[index].tolist(), int(detections.class_ids[index])
        if track_box := track_boxes.pop(track_id, None):
            boxes.append(track_box._replace(xyxy=xyxy, is_detected=True))
            continue
        title = name if track_id is None else f"{name} #{track_id}"
        score_text = f"{detections.scores[index]:.2f}"
        positions, covariances = detections.positions, detections.covariances
        if positions is not None and covariances is not None and covariances[index, 2, 2] < UNKNOWN_VARIANCE:
            range_text = format_range(positions[index])
            boxes.append(_Box(xyxy, class_id, [f"{title}: {range_text}", range_text], positions[index, 2]))
        else:
            boxes.append(_Box(xyxy, class_id, [f"{title} {score_text}", f"{name} {score_text}", name]))
    return [*boxes, *track_boxes.values()]


def _build_track_boxes(tracks: Tracks) -> dict[int | None, _Box]:
    """Return the box of each ranged track, by track id."""
    if tracks.positions is None:
        return {}
    boxes: dict[int | None, _Box] = {}
    names, velocities = tracks.names, get_measured_velocities(tracks)
    for index in np.flatnonzero(tracks.has_position).tolist():
        track_id, position = int(tracks.track_ids[index]), tracks.positions[index]
        motion_text = range_text = format_range(position)
        if index in velocities:
            motion_text += f", {format_velocity(velocities[index])}"
        labels = [f"{names[index]} #{track_id}: {motion_text}", motion_text, range_text]
        boxes[track_id] = _Box(
            tracks.xyxy[index].tolist(), int(tracks.class_ids[index]), labels, position[2], is_detected=False
        )
    return boxes
