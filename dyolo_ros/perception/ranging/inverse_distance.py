"""Distance estimation from an object's apparent height and its contact point with the ground plane.

Both measurements are linear in inverse distance, so they are fused in that space. This remains valid at
the horizon, where the ground-plane distance is unbounded.
"""

import numpy as np

from dyolo_ros.perception.ranging.box_angles import BoxAngles
from dyolo_ros.perception.ranging.road_pitch import PITCH_STD, estimate_road_pitch
from dyolo_ros.perception.ranging.size_priors import FloatArray, SizePriors

ROOF_DEPTH_FRACTION = 0.6  # of the length: the depth of a box's top edge, if the camera is above the object
CONTACT_DEPTH_FRACTION = 0.1  # of the length: the depth of a box's bottom edge, where the tyres are

_EDGE_STD_PER_HEIGHT = 0.04  # of a detector's top or bottom edge, including its bias for that object
_EDGE_STD_PIXELS = 0.7  # its constant term, in pixels of the network input
_COMMON_RELATIVE_STD = 0.05  # of both measurements together, as from the calibration or the near face's shape
_LOCAL_PITCH_STD = 0.006  # radians, between the road below one object and the road below the others
_GROUND_HEIGHT_STD = 0.08  # metres, as at a kerb
_TRUNCATED_VISIBLE_FRACTION = 0.7  # the expected fraction of a truncated box inside the frame
_TRUNCATED_RELATIVE_STD = 0.35  # of that fraction

# One row per hypothesis: nominal; a short or partly occluded object; a road with vertical curvature.
_HYPOTHESIS_PRIORS = np.array([[0.85], [0.05], [0.10]])
_HEIGHT_FACTORS = np.array([[1.0], [0.65], [1.0]])
_RELATIVE_HEIGHT_VARIANCES = np.array([[0.0], [0.2], [0.0]]) ** 2
_ROAD_CURVATURES = np.array([[0.0], [0.0], [1 / 1500]])  # radians of additional pitch per metre of distance
_MIN_HYPOTHESIS_PROBABILITY = 0.05  # a less probable hypothesis lies outside two standard deviations


def estimate_inverse_distance(
    angles: BoxAngles, sizes: SizePriors, camera_height: float | None, reported_count: int
) -> tuple[FloatArray, FloatArray]:
    """Estimate 1 / horizontal distance for N objects.

    Args:
        angles: The edges of the objects' boxes.
        sizes: The typical dimensions of each object.
        camera_height: Metres above the road, or None to use only the apparent height.
        reported_count: The number of leading boxes that are reliable enough to estimate the pitch.

    Returns:
        The mean, and its variance divided by its square. The variance is NaN for an object of unknown size
        without a usable contact point.
    """
    top, bottom = angles.slopes[1::2]
    edge_variance = (_EDGE_STD_PER_HEIGHT * (bottom - top)) ** 2 + (
        _EDGE_STD_PIXELS * angles.pixel_slope
    ) ** 2
    is_truncated = angles.is_truncated[1] | angles.is_truncated[3]
    height_estimate, relative_variance = _estimate_from_height(angles, sizes, edge_variance)
    height_estimate[is_truncated] /= _TRUNCATED_VISIBLE_FRACTION
    relative_variance += is_truncated * _TRUNCATED_RELATIVE_STD**2
    max_estimate = height_estimate * sizes.height / sizes.min_height
    if camera_height is None:
        return height_estimate, np.maximum(
            relative_variance, _compute_covering_variance(height_estimate, max_estimate)
        )

    contact_height = camera_height - CONTACT_DEPTH_FRACTION * sizes.length * bottom
    local_variance = _LOCAL_PITCH_STD**2 + edge_variance + (_GROUND_HEIGHT_STD / camera_height * bottom) ** 2
    expected_bottom = height_estimate * contact_height
    residuals = np.where(is_truncated, np.nan, bottom - expected_bottom)
    residuals[reported_count:] = np.nan
    pitch, pitch_variance = estimate_road_pitch(
        residuals, local_variance + relative_variance * expected_bottom**2
    )
    ground_estimate = (bottom - pitch) / contact_height
    curvature_variances = (_ROAD_CURVATURES / np.fmax(height_estimate, ground_estimate)) ** 2
    ground_variances = (
        local_variance + np.minimum(pitch_variance, PITCH_STD**2 - _LOCAL_PITCH_STD**2) + curvature_variances
    ) / contact_height**2
    mean, variance = _fuse_estimates(height_estimate, relative_variance, ground_estimate, ground_variances)
    if (has_unknown_size := np.isnan(relative_variance)).any():
        is_ground_only = has_unknown_size & (ground_estimate > 3 * np.sqrt(ground_variances[0]))
        mean[has_unknown_size] = np.where(is_ground_only, ground_estimate, height_estimate)[has_unknown_size]
        variance[is_ground_only] = (_HYPOTHESIS_PRIORS * ground_variances).sum(0)[is_ground_only]
    if (is_bottom_truncated := angles.is_truncated[3]).any():  # both measurements overestimate the distance
        corrected_estimate = np.fmax(height_estimate, ground_estimate / _TRUNCATED_VISIBLE_FRACTION)
        mean[is_bottom_truncated] = corrected_estimate[is_bottom_truncated]
        truncated_variance = np.fmax(relative_variance, _TRUNCATED_RELATIVE_STD**2) * mean**2
        variance[is_bottom_truncated] = truncated_variance[is_bottom_truncated]
    # The pitch is not subtracted here: a group of children would be explained as adults on a slope.
    max_ground_estimate = (bottom + 2 * np.sqrt(local_variance + PITCH_STD**2)) / contact_height
    covering_variance = _compute_covering_variance(mean, np.fmin(max_estimate, max_ground_estimate))
    return mean, np.maximum(variance / mean**2 + _COMMON_RELATIVE_STD**2, covering_variance)


def _estimate_from_height(
    angles: BoxAngles, sizes: SizePriors, edge_variance: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Return the inverse distance for the mean height in `sizes`, and its relative variance."""
    top, bottom = angles.slopes[1::2]
    roof_height = ROOF_DEPTH_FRACTION * sizes.length * np.maximum(top, 0)
    apparent_height = sizes.height + roof_height - CONTACT_DEPTH_FRACTION * sizes.length * bottom
    size_variance = (sizes.height_std**2 + (roof_height / 2) ** 2) / apparent_height**2
    return (bottom - top) / apparent_height, size_variance + 2 * edge_variance / (bottom - top) ** 2


def _compute_covering_variance(mean: FloatArray, max_estimate: FloatArray) -> FloatArray:
    """Return the relative variance at which 1 / `max_estimate` is two standard deviations from 1 / `mean`."""
    return (1 - mean / np.maximum(max_estimate, mean)) ** 2 / 4


def _fuse_estimates(
    height_estimate: FloatArray,
    relative_variance: FloatArray,
    ground_estimate: FloatArray,
    ground_variances: FloatArray,
) -> tuple[FloatArray, FloatArray]:
    """Fuse both estimates under each hypothesis, and return the mean and variance of the posterior."""
    means = height_estimate / _HEIGHT_FACTORS
    variances = (relative_variance + _RELATIVE_HEIGHT_VARIANCES) * means**2
    residuals, residual_variances = ground_estimate - means, variances + ground_variances
    chi_squared = residuals**2 / residual_variances
    weights = (
        _HYPOTHESIS_PRIORS * np.exp((chi_squared.min(0) - chi_squared) / 2) / np.sqrt(residual_variances)
    )
    weights = np.maximum(weights - _MIN_HYPOTHESIS_PROBABILITY * weights.sum(0), 0)
    weights /= weights.sum(0)
    gains = variances / residual_variances
    means = means + gains * residuals
    variances = gains * ground_variances * np.maximum(chi_squared, 1)  # inflated where the residual is large
    mean = (weights * means).sum(0)
    return mean, (weights * (variances + (means - mean) ** 2)).sum(0)
