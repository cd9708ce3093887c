"""Measurement of an object's height in metres, from the ranging of one frame."""

import numpy as np

from dyolo_ros.perception.ranging.inverse_distance import CONTACT_DEPTH_FRACTION, ROOF_DEPTH_FRACTION
from dyolo_ros.perception.ranging.position import BoxRanges
from dyolo_ros.perception.ranging.size_priors import FloatArray

_PRIOR_RELATIVE_VARIANCE = 0.21**2  # of a class's typical height; two standard deviations cover a child
_UNKNOWN_RELATIVE_VARIANCE = 1e12  # for a class of unknown size, so that its position is unknown too
_PRIOR_WEIGHT = 0.01


def measure_heights(ranges: BoxRanges) -> FloatArray:
    """Return terms (N, 3) to sum over frames: a weight, times 1, the height and its relative variance.

    Ranging errors persist between frames, so the variance is averaged and does not shrink with the frame
    count. A box without both its top and its bottom gives the class's typical height, with a low weight.
    """
    (top, bottom), sizes = ranges.angles.slopes[1::2], ranges.sizes
    depth_terms = CONTACT_DEPTH_FRACTION * bottom - ROOF_DEPTH_FRACTION * np.maximum(top, 0)
    heights = ranges.distances * (bottom - top) + sizes.length * depth_terms
    is_measured = ~ranges.angles.is_truncated[1::2].any(0) & (ranges.relative_variances > 0)
    heights = np.where(is_measured, np.maximum(heights, sizes.height / 4), sizes.height)
    prior_variances = np.where(
        np.isnan(sizes.height_std), _UNKNOWN_RELATIVE_VARIANCE, _PRIOR_RELATIVE_VARIANCE
    )
    variances = np.where(is_measured, ranges.relative_variances, prior_variances)
    weights = np.where(is_measured, 1, _PRIOR_WEIGHT) / variances**2
    return np.array([weights, weights * heights, weights * variances]).T
