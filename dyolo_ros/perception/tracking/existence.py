"""The evidence that a track is a real object, as log odds that accumulate over frames.

Scores count relative to the threshold of their class, so `min_score` and `class_min_scores` also
determine which objects become tracks.
"""

import numpy as np
from numpy.typing import NDArray

INITIAL_LOG_ODDS = -2.0
DELETION_LOG_ODDS = -2.5  # only for a track that has no id yet

_CONFIRMATION_LOG_ODDS, _RETENTION_LOG_ODDS = 0.5, -1.0
_CONFIDENT_SCORE = 0.6  # a reported detection with this score confirms its track at once
_NEUTRAL_SCORE_RATIO = 0.45  # of the threshold: a detection with this score adds no evidence
# A near object is easy to detect, so a large box with a low score is more often false than a small one.
_LARGE_RELATIVE_HEIGHT, _MAX_SIZE_FACTOR = 0.4, 1.7
_MIN_THRESHOLD = 0.01
_MISS_EVIDENCE = -0.8
_MAX_LOG_ODDS = 5.0
_INDEPENDENT_FRAME_SECONDS = 0.1  # closer frames repeat the detector's errors, so each counts for less
_DECAY_PER_FRAME = 0.1


def update_log_odds(
    log_odds: NDArray[np.float64],
    scores: NDArray[np.float64],
    thresholds: NDArray[np.floating],
    relative_heights: NDArray[np.float64],
    time_step: float,
) -> NDArray[np.float64]:
    """Return the `log_odds` of N tracks after one frame.

    Args:
        log_odds: The values before the frame.
        scores: The score of each track's detection, or 0 for a miss.
        thresholds: The reporting threshold of each track's class.
        relative_heights: The height of each track's box, over the frame's.
        time_step: Seconds since the previous frame.
    """
    size_factors = (relative_heights / _LARGE_RELATIVE_HEIGHT).clip(1, _MAX_SIZE_FACTOR)
    ratios = scores / (_NEUTRAL_SCORE_RATIO * size_factors * np.maximum(thresholds, _MIN_THRESHOLD))
    evidence = np.log(ratios.clip(np.exp(_MISS_EVIDENCE), 1 / _NEUTRAL_SCORE_RATIO**3))
    weight = min(time_step / _INDEPENDENT_FRAME_SECONDS, 1)
    log_odds = log_odds + weight * (evidence - _DECAY_PER_FRAME * (log_odds - INITIAL_LOG_ODDS))
    is_confident = scores >= np.maximum(thresholds, _CONFIDENT_SCORE)
    min_log_odds = np.where(is_confident, _CONFIRMATION_LOG_ODDS + 4 * (scores - _CONFIDENT_SCORE), -np.inf)
    return np.minimum(np.maximum(log_odds, min_log_odds), _MAX_LOG_ODDS)


def confirm_tracks(log_odds: NDArray[np.float64], was_confirmed: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return whether each track is confirmed. One that `was_confirmed` needs lower `log_odds`."""
    return log_odds >= np.where(was_confirmed, _RETENTION_LOG_ODDS, _CONFIRMATION_LOG_ODDS)
