"""A frame's visibility and condition, from its edge contrast and the frame classifier."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from dyolo_ros.imaging.image import Image
from dyolo_ros.imaging.rotation import rotate_image
from dyolo_ros.perception.visibility.blank_frame import is_featureless
from dyolo_ros.perception.visibility.cell_features import compute_cell_features
from dyolo_ros.perception.visibility.contrast import create_grey_thumbnail, measure_visibility
from dyolo_ros.perception.visibility.frame_classifier import Content, FrameScores, classify_frame

_DARK_INTENSITY_THRESHOLD = 16  # mean grey level; a lit street at night is about 30
_DENSE_FOG_VISIBILITY = 0.35  # below this, a frame is foggy whatever its score
_DEGRADED_VISIBILITY_FACTOR = 0.5  # for an obstructed or rotated frame

# Thresholds for `FrameScores`. docs/frame-checks.md has their error rates.
_DEFECT_THRESHOLD = 3.0
_UNCERTAIN_DEFECT_THRESHOLD = 0.0  # above this, the slower exact test for a featureless frame also runs
_OBSTRUCTED_THRESHOLD = 0.0  # also for a defect score that is too low to reject the frame
_ROTATED_THRESHOLD = 1.0
_FOGGY_THRESHOLD = -2.0
_LIKELY_FOG_THRESHOLD = 0.0
_FOG_BLUR_MARGIN = 1.5  # subtracted from the obstruction score in likely fog, which blurs as water does
_HYSTERESIS = 1.5  # subtracted from the threshold of the previous frame's condition

_BLANK_CAUSES = {
    Content.COVERED: "the lens is covered, or the sensor is saturated or faulty",
    Content.NOISE: "it contains only noise. Check the cable, the encoding and is_bigendian",
    Content.SHEARED: "its rows are misaligned. Check the driver's width and step",
    Content.WRONG_ENCODING: "its data does not match its encoding. Check the driver's pixel format",
    Content.INCOMPLETE: "some rows were not filled. Check the cable and the bandwidth",
}


class Condition(Enum):
    """The classification of a frame's image quality. If several apply, the last one is reported."""

    CLEAR = "clear"
    FOGGY = "foggy"
    DARK = "dark"
    ROTATED = "rotated"  # the image appears to be on its side or upside down
    OBSTRUCTED = "obstructed"  # the lens is wet, dirty or partly covered
    STALE = "stale"  # the stamp is far from the receiver's clock; only a `Stream` detects this
    FROZEN = "frozen"  # the camera repeats earlier frames; only a `Stream` detects this
    BLANK = "blank"  # the frame shows no scene: it is covered, saturated or corrupt


@dataclass(frozen=True)
class VisibilityEstimate:
    visibility: float  # from 0 (no contrast) to 1 (clear)
    condition: Condition
    blank_cause: str | None = None  # the likely cause of `Condition.BLANK`


def estimate_visibility(
    image: Image,
    *,
    mask: NDArray[np.uint8] | None = None,
    rotation: int = 0,
    previous_condition: Condition = Condition.CLEAR,
) -> VisibilityEstimate:
    """Estimate the visibility and the condition of a frame.

    Args:
        image: An upright frame of any size. One downscaled to the network input size is fastest.
        mask: A single-channel image of any size, in the orientation of `image`. Pixels of 0 are ignored.
        rotation: The degrees clockwise by which the camera's frame was rotated to give `image`.
        previous_condition: That of the camera's previous frame, for hysteresis.
    """
    if image.shape[:2] == (1, 1):  # OpenCV 4.5 cannot resize it
        return VisibilityEstimate(0.0, Condition.BLANK, _BLANK_CAUSES[Content.COVERED])
    grey_image = create_grey_thumbnail(image)
    scores = classify_frame(compute_cell_features(image, grey_image, mask))
    if rotation and scores.defect <= _DEFECT_THRESHOLD and max(scores.defect, scores.obstructed) > 0:
        unrotated_scores = _classify_unrotated_frame(image, mask, rotation)
        scores = unrotated_scores if unrotated_scores.defect > _DEFECT_THRESHOLD else scores
    if scores.defect > _DEFECT_THRESHOLD:
        defect = scores.most_likely_defect
        if defect is Content.WRONG_ENCODING and _is_black_with_overlay(rotate_image(grey_image, -rotation)):
            defect = Content.COVERED
        return VisibilityEstimate(0.0, Condition.BLANK, _BLANK_CAUSES[defect])
    if mask is not None:
        mask = np.asarray(cv2.resize(mask, grey_image.shape[::-1], interpolation=cv2.INTER_NEAREST))
    if scores.defect > _UNCERTAIN_DEFECT_THRESHOLD and is_featureless(grey_image, mask):
        return VisibilityEstimate(0.0, Condition.BLANK, _BLANK_CAUSES[Content.COVERED])

    visibility = measure_visibility(grey_image, mask)
    obstructed_score = scores.obstructed - _FOG_BLUR_MARGIN * (scores.foggy > _LIKELY_FOG_THRESHOLD)
    for condition, margin in (
        (Condition.OBSTRUCTED, max(obstructed_score, scores.defect) - _OBSTRUCTED_THRESHOLD),
        (Condition.ROTATED, scores.rotated - _ROTATED_THRESHOLD),
    ):
        if margin + _HYSTERESIS * (condition is previous_condition) > 0:
            return VisibilityEstimate(visibility * _DEGRADED_VISIBILITY_FACTOR, condition)
    if cv2.mean(grey_image, mask)[0] < _DARK_INTENSITY_THRESHOLD:
        return VisibilityEstimate(visibility, Condition.DARK)
    is_foggy = scores.foggy > _FOGGY_THRESHOLD or visibility < _DENSE_FOG_VISIBILITY
    return VisibilityEstimate(visibility, Condition.FOGGY if is_foggy else Condition.CLEAR)


def _is_black_with_overlay(unrotated_grey_image: NDArray[Any]) -> bool:
    """Return whether the first row is dark and the centre is featureless.

    The classifier confuses a clock on black with a JPEG in a zero-padded buffer, which fills the first row.
    """
    is_first_row_dark = bool(unrotated_grey_image[0].mean() < _DARK_INTENSITY_THRESHOLD)
    return is_first_row_dark and is_featureless(unrotated_grey_image, None)


def _classify_unrotated_frame(image: Image, mask: NDArray[np.uint8] | None, rotation: int) -> FrameScores:
    """Classify the frame as the camera sent it. Once rotated, unfilled rows resemble a cover at one side."""
    image, mask = rotate_image(image, -rotation), None if mask is None else rotate_image(mask, -rotation)
    return classify_frame(compute_cell_features(image, create_grey_thumbnail(image), mask))
