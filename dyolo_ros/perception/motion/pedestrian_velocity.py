"""A prior on each pedestrian's velocity, estimated from the other pedestrians.

Relative to the camera, every pedestrian has the opposite of the vehicle's velocity, plus a walking speed.
Near pedestrians measure that common velocity well, and distant or new ones measure their own poorly.
"""

import numpy as np

from dyolo_ros.perception.ranging.size_priors import FloatArray

_WALKING_STD = 1.0  # m/s along one axis
_RIDER_STD = 10.0  # m/s: a person on a vehicle does not share the common velocity
_WALKING_LOG_ODDS = np.log(0.9 / 0.1)
_HYPOTHESIS_VARIANCES = np.array([[_WALKING_STD], [_RIDER_STD]]) ** 2
# Pedestrians occlude each other, which the motion filter does not model. The factor on its variance grows by
# 1 per m²/s², because a new track has too few boxes to recognise an outlier.
_VARIANCE_FACTOR, _MAX_VARIANCE_FACTOR = 2.0, 16.0
_COMMON_STD = 15.0  # m/s, before any measurement


def refine_velocities(velocities: FloatArray, variances: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return the posterior of N pedestrians' `velocities` along one axis, and of their `variances`."""
    variances = variances * np.minimum(_VARIANCE_FACTOR + variances, _MAX_VARIANCE_FACTOR)
    sample_variances = variances + _WALKING_STD**2
    # Only pedestrians with a similar velocity inform each other, so that a rider does not bias the others.
    pair_variances = sample_variances + sample_variances[:, None]
    pair_weights = ((velocities - velocities[:, None]) ** 2 < 9 * pair_variances) / sample_variances
    np.fill_diagonal(pair_weights, 0)
    common_variances = 1 / (pair_weights.sum(1) + _COMMON_STD**-2)
    residuals = common_variances * (pair_weights @ velocities) - velocities
    total_variances = variances + common_variances + _HYPOTHESIS_VARIANCES
    squared_residuals = residuals**2
    log_likelihoods = (squared_residuals / total_variances + np.log(total_variances)) / -2
    log_odds = log_likelihoods[0] - log_likelihoods[1] + _WALKING_LOG_ODDS
    walking_probabilities = (1 + np.tanh(log_odds / 2)) / 2
    walking_gains, rider_gains = variances / total_variances
    gain_differences = walking_gains - rider_gains
    gains = rider_gains + walking_probabilities * gain_differences
    mixture_variances = (
        walking_probabilities * (1 - walking_probabilities) * gain_differences**2 * squared_residuals
    )
    return velocities + gains * residuals, (1 - gains) * variances + mixture_variances
