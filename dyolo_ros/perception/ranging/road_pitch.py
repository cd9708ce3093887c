"""Estimation of the road's pitch relative to the mount, from the objects that stand on the road.

A gradient, a load or an inexact mount shifts every contact point by the same angle. An object's apparent
height predicts its contact point, so the residual measures that angle.
"""

import numpy as np

from dyolo_ros.perception.ranging.size_priors import FloatArray

PITCH_STD = 0.012  # radians: the usual error, from the vehicle's pitching and changes in the road's gradient

_LARGE_PITCH_STD, _LARGE_PITCH_PROBABILITY = 0.035, 0.15
_OUTLIER_DENSITY = 1.0  # per radian, relative to a normal density without its constant factor
_PITCHES = np.linspace(-0.08, 0.08, 21)[:, None]
_PITCH_POWERS = _PITCHES.T ** np.arange(3)[:, None]
_LOG_PRIOR = np.logaddexp(
    np.log((1 - _LARGE_PITCH_PROBABILITY) / PITCH_STD) - (_PITCHES / PITCH_STD) ** 2 / 2,
    np.log(_LARGE_PITCH_PROBABILITY / _LARGE_PITCH_STD) - (_PITCHES / _LARGE_PITCH_STD) ** 2 / 2,
)


def estimate_road_pitch(residuals: FloatArray, variances: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Estimate the pitch for each of N objects from all the other objects, so that none confirms itself.

    Args:
        residuals: The measured minus the predicted slope of each contact point. NaN is ignored.
        variances: The variance of each residual, if the pitch is known.

    Returns:
        The mean and the variance of the slope that the pitch adds to each contact point.
    """
    densities = np.exp((_PITCHES - residuals) ** 2 / (-2 * variances)) / np.sqrt(variances)
    likelihoods = np.fmax(densities, 0) + _OUTLIER_DENSITY
    log_posterior = _LOG_PRIOR[:, 0] + np.log(likelihoods).sum(1)
    moments = (_PITCH_POWERS * np.exp(log_posterior - log_posterior.max())) @ (1 / likelihoods)
    mean, mean_square = moments[1:] / moments[0]
    return mean, mean_square - mean**2
