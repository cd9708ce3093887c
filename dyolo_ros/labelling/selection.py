"""Selection of the frames to label: difficult, varied, and without near-duplicates."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from dyolo_ros.imaging.image import Image
from dyolo_ros.perception.detections import Detections

_THUMBNAIL_WH = (32, 18)
_VISIBILITY_BIN_COUNT = 5
_MIN_INTERVAL_SECONDS = 0.5  # between two selected frames of one camera
# Two frames are near-duplicates if fewer thumbnail pixels than this differ by more than this many levels.
_MIN_CHANGED_PIXEL_COUNT, _MIN_CHANGED_LEVELS = 4, 6
_UNCERTAIN_SCORE_RATIO, _UNCERTAIN_BOX_WEIGHT = 1.5, 0.25


@dataclass(frozen=True)
class Candidate:
    """A frame that may be selected."""

    file_name: str
    source_name: str
    camera: str
    seconds: float
    visibility: float
    difficulty: float  # the weighted count of flickering tracks, uncertain boxes and disagreements
    thumbnail: str  # the result of `compute_thumbnail`


def compute_thumbnail(image: Image) -> str:
    """Return the grey levels of a small copy of `image`, in hexadecimal."""
    thumbnail = cv2.resize(image, _THUMBNAIL_WH, interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(thumbnail, cv2.COLOR_BGR2GRAY).tobytes().hex()


def compute_difficulty(detections: Detections, min_score: float) -> float:
    """Count the tracks without a detection, and with less weight the boxes near `min_score`."""
    coasting_count = np.count_nonzero(detections.tracks.seconds_since_detection) if detections.tracks else 0
    uncertain_count = np.count_nonzero(detections.scores < _UNCERTAIN_SCORE_RATIO * min_score)
    return float(coasting_count + _UNCERTAIN_BOX_WEIGHT * uncertain_count)


def select_candidates(candidates: Sequence[Candidate], max_count: int) -> list[Candidate]:
    """Greedily select up to `max_count` of `candidates`.

    A frame's value rises with its difficulty and with its distance from the most similar selected frame. It
    falls with the number of selected frames of similar visibility.
    """
    thumbnails = np.array(
        [np.frombuffer(bytes.fromhex(item.thumbnail), np.uint8) for item in candidates], np.int16
    )
    cameras = np.unique([f"{item.source_name} {item.camera}" for item in candidates], return_inverse=True)[1]
    seconds = np.array([item.seconds for item in candidates])
    weights = np.sqrt([1 + item.difficulty for item in candidates])
    bins = np.array([min(item.visibility, 0.999) * _VISIBILITY_BIN_COUNT for item in candidates], int)
    bin_counts, distances = np.zeros(_VISIBILITY_BIN_COUNT), np.full(len(candidates), 255.0)
    selected_candidates: list[Candidate] = []
    while len(selected_candidates) < max_count and distances.any():
        index = int(np.argmax(weights * np.sqrt(distances / (1 + bin_counts[bins]))))
        selected_candidates.append(candidates[index])
        bin_counts[bins[index]] += 1
        differences = np.abs(thumbnails - thumbnails[index])
        is_duplicate = np.count_nonzero(differences > _MIN_CHANGED_LEVELS, axis=1) < _MIN_CHANGED_PIXEL_COUNT
        is_duplicate |= (cameras == cameras[index]) & (
            np.abs(seconds - seconds[index]) < _MIN_INTERVAL_SECONDS
        )
        distances = np.where(is_duplicate, 0, np.minimum(distances, differences.mean(axis=1)))
    return selected_candidates
