"""Thumbnails of the most severe false negatives and false positives."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from dyolo_ros.evaluation.metrics.matching import Matches
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.image_decoder import DecodedImage

_MAX_ENTRY_COUNT = 8  # per error type
_THUMBNAIL_SIZE = ImageSize(height=240, width=320)
_CROP_SCALE = 1.8  # the ratio of the crop size to the box size
_BOX_COLOUR_BGR = (0, 94, 255)


@dataclass(frozen=True)
class GalleryEntry:
    """One error or notable moment, with its picture."""

    severity: float  # the sort key: the highest values are kept
    description: str
    location: str
    jpeg_data: bytes = b""


class ErrorGallery:
    """Collects the largest false negatives and the highest-scoring false positives.

    Each frame contributes at most one of each, and so does each scene: a bag's frames in one time interval.
    """

    def __init__(self) -> None:
        self._false_negatives: dict[object, GalleryEntry] = {}  # by scene key
        self._false_positives: dict[object, GalleryEntry] = {}

    @property
    def false_negatives(self) -> list[GalleryEntry]:
        return sorted(self._false_negatives.values(), key=lambda entry: -entry.severity)

    @property
    def false_positives(self) -> list[GalleryEntry]:
        return sorted(self._false_positives.values(), key=lambda entry: -entry.severity)

    def add_frame(self, location: str, scene_key: object, image: DecodedImage, matches: Matches) -> None:
        """Add a frame's most severe false negative and false positive, if they rank high enough.

        Args:
            location: The frame's name, for the caption.
            scene_key: A hashable value that is equal for all frames of one scene.
            image: The frame. It is decoded at full resolution only if an entry is added.
            matches: The frame's matches, with the detections sorted by descending score.
        """
        labels, detections, detected_classes = matches.labels, matches.detections, matches.detected_classes
        if false_negative_indices := np.flatnonzero(matches.is_false_negative).tolist():
            box_sizes = labels.xyxy[:, 2:] - labels.xyxy[:, :2]
            index = max(false_negative_indices, key=lambda index: box_sizes[index].prod())
            description = "{}, {:.0f}x{:.0f} px".format(labels.names[index], *box_sizes[index])
            description += f", detected as {detected_classes[index]}" if index in detected_classes else ""
            area_fraction = float(box_sizes[index].prod()) / (
                image.source_size.height * image.source_size.width
            )
            entry = GalleryEntry(area_fraction, description, location)
            insert_entry(
                self._false_negatives, scene_key, entry, partial(render_thumbnail, image, labels.xyxy[index])
            )
        if matches.is_false_positive.any():
            index = int(np.argmax(matches.is_false_positive))
            labelled_class = matches.labelled_classes[index]
            description = f"{detections.names[index]} {detections.scores[index]:.2f}"
            description += f", labelled {labelled_class}" if labelled_class else ""
            entry = GalleryEntry(float(detections.scores[index]), description, location)
            insert_entry(
                self._false_positives,
                scene_key,
                entry,
                partial(render_thumbnail, image, detections.xyxy[index]),
            )


def insert_entry(
    entries: dict[object, GalleryEntry],
    scene_key: object,
    entry: GalleryEntry,
    render_jpeg: Callable[[], bytes],
    max_count: int = _MAX_ENTRY_COUNT,
) -> None:
    """Insert `entry` with its picture, unless the entry it would evict is at least as severe."""
    if scene_key in entries or len(entries) == max_count:
        evicted_key = (
            scene_key if scene_key in entries else min(entries, key=lambda key: entries[key].severity)
        )
        if entries[evicted_key].severity >= entry.severity:
            return
        del entries[evicted_key]
    entries[scene_key] = replace(entry, jpeg_data=render_jpeg())


def render_thumbnail(decoded_image: DecodedImage, xyxy: NDArray[np.float32]) -> bytes:
    """Crop `decoded_image` around the box `xyxy`, draw the box, and encode the result as JPEG."""
    image = decoded_image.decode_full_resolution()
    thumbnail_wh = np.array([_THUMBNAIL_SIZE.width, _THUMBNAIL_SIZE.height])
    image_wh = np.array(image.shape[1::-1])
    top_left, bottom_right = np.clip(xyxy.reshape(2, 2), 0, image_wh)
    crop_ratio = max(0.3, *(_CROP_SCALE * (bottom_right - top_left) / thumbnail_wh))
    crop_wh = np.minimum(thumbnail_wh * crop_ratio, image_wh).astype(int)
    crop_origin = np.clip((top_left + bottom_right - crop_wh) // 2, 0, image_wh - crop_wh).astype(int)
    left, top = crop_origin
    scale = min(thumbnail_wh / crop_wh)
    thumbnail = cv2.resize(
        image[top : top + crop_wh[1], left : left + crop_wh[0]],
        np.maximum(1, crop_wh * scale).astype(int).tolist(),
        interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC,
    )
    corners = [((corner - crop_origin) * scale).astype(int).tolist() for corner in (top_left, bottom_right)]
    cv2.rectangle(thumbnail, corners[0], corners[1], _BOX_COLOUR_BGR, 2)
    return cv2.imencode(".jpg", thumbnail, [cv2.IMWRITE_JPEG_QUALITY, 82])[1].tobytes()
