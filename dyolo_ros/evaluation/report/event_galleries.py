"""Image galleries of a recording's events, which require no ground truth."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from dyolo_ros.bags.frame_reader import BagFrame
from dyolo_ros.errors import FrameError
from dyolo_ros.evaluation.activity import get_fault_name
from dyolo_ros.evaluation.report.error_gallery import GalleryEntry, insert_entry, render_thumbnail
from dyolo_ros.imaging.image import ImageSize, resize_image
from dyolo_ros.imaging.image_decoder import DecodedImage
from dyolo_ros.imaging.letterbox import compute_fitted_size
from dyolo_ros.imaging.rotation import rotate_boxes, rotate_image
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.output.drawing import draw_detections
from dyolo_ros.perception.visibility.estimation import Condition

_OVERLAY_SIZE = ImageSize(height=640, width=640)
_SCENE_DURATION_SECONDS = 3  # each such interval of a camera contributes at most one image per gallery
_COLLISION_TITLE, _FAULTS_TITLE, _DISAGREEMENT_TITLE = (
    "Smallest times to collision",
    "Camera faults",
    "Largest disagreements",
)
_VISIBILITY_TITLE, _OBJECTS_TITLE = "Lowest visibility", "Most objects"
_MAX_COUNTS_BY_TITLE = {
    _COLLISION_TITLE: 6,
    _FAULTS_TITLE: 8,
    _DISAGREEMENT_TITLE: 8,
    _VISIBILITY_TITLE: 4,
    _OBJECTS_TITLE: 2,
}


class EventGalleries:
    """Collects the most severe frames of each event type, in constant memory."""

    def __init__(self) -> None:
        self._entries_by_title: dict[str, dict[object, GalleryEntry]] = defaultdict(dict)

    def list_galleries(self) -> dict[str, list[GalleryEntry]]:
        """Return the entries of each gallery that has any, by title, in descending severity."""
        return {
            title: sorted(entries.values(), key=lambda entry: -entry.severity)
            for title in _MAX_COUNTS_BY_TITLE
            if (entries := self._entries_by_title[title])
        }

    def add_frame(
        self,
        frame: BagFrame,
        seconds: float,
        result: Detections | FrameError,
        unmatched_boxes: Mapping[str, Detections],
    ) -> None:
        """Add `frame` to each gallery in which it ranks high enough.

        Args:
            frame: The frame. It is decoded at full resolution only if an entry is added.
            seconds: Its time since the start of the recording.
            result: The first configuration's detections, or the error.
            unmatched_boxes: The boxes on which the configurations disagree, by a description of the source.
        """
        if isinstance(image := frame.decoded_image, FrameError):
            return
        camera, detections = frame.camera.image, None if isinstance(result, FrameError) else result
        location = f"{camera}, frame {frame.index}, {seconds:.1f} s"
        scene_key = camera, seconds // _SCENE_DURATION_SECONDS
        render_overlay = partial(_render_overlay, image, frame.setup.rotation or 0, detections)

        def add_entry(title: str, severity: float, description: str, key: object = scene_key) -> None:
            entry, entries = GalleryEntry(severity, description, location), self._entries_by_title[title]
            insert_entry(entries, key, entry, render_overlay, _MAX_COUNTS_BY_TITLE[title])

        if fault := get_fault_name(result):
            add_entry(_FAULTS_TITLE, -seconds, str(result) if detections is None else fault, (camera, fault))
        if detections is None:
            return
        if (time_to_collision := detections.time_to_collision) is not None and time_to_collision < math.inf:
            add_entry(_COLLISION_TITLE, -time_to_collision, f"{time_to_collision:.1f} s to collision")
        if detections.condition is not Condition.CLEAR:
            description = f"visibility {detections.visibility:.2f}, {detections.condition.value}"
            add_entry(_VISIBILITY_TITLE, -detections.visibility, description)
        if len(detections):
            add_entry(_OBJECTS_TITLE, len(detections), f"object count {len(detections)}")
        for source, boxes in unmatched_boxes.items():
            if len(boxes):
                severities = boxes.scores * np.sqrt((boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]).prod(1))
                index = int(severities.argmax())
                description = f"{boxes.names[index]} {boxes.scores[index]:.2f}, {source}"
                insert_entry(
                    self._entries_by_title[_DISAGREEMENT_TITLE],
                    (scene_key, source),
                    GalleryEntry(float(severities[index]), description, location),
                    partial(render_thumbnail, image, boxes.xyxy[index]),
                    _MAX_COUNTS_BY_TITLE[_DISAGREEMENT_TITLE],
                )


def _render_overlay(image: DecodedImage, rotation: int, detections: Detections | None) -> bytes:
    """Return the whole frame as a small upright JPEG, with `detections` drawn on it."""
    size = compute_fitted_size(image.source_size, _OVERLAY_SIZE)
    overlay = rotate_image(resize_image(image.decode_full_resolution(), size), rotation)
    if detections is not None:
        rotate = partial(rotate_boxes, image_size=image.source_size, rotation=rotation)
        tracks = detections.tracks and replace(detections.tracks, xyxy=rotate(detections.tracks.xyxy))
        upright_detections = replace(detections, xyxy=rotate(detections.xyxy), tracks=tracks)
        overlay = draw_detections(overlay, upright_detections, scale=size.width / image.source_size.width)
    return cv2.imencode(".jpg", overlay, [cv2.IMWRITE_JPEG_QUALITY, 82])[1].tobytes()
