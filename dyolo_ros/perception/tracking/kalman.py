"""A constant-velocity Kalman filter, vectorised over boxes.

A box is centre x, centre y, log width and log height, in units of the frame's longer side. The four
coordinates are independent, so each needs only a 2x2 covariance, and no matrix inversion is required.
"""

import numpy as np
from numpy.typing import NDArray

Boxes = NDArray[np.float64]  # shape (N, 4)

# Standard deviations per coordinate. The first row is proportional to the box height (object motion),
# and the second row is constant (camera rotation and vibration).
_INITIAL_VELOCITY_STD = np.array([[4.0, 0.5, 0, 0], [0.15, 0.03, 0.7, 0.7]])  # per second
_PROCESS_NOISE_STD = np.array([[1.0, 0.1, 0, 0], [0.03, 0.01, 0.2, 0.1]])  # velocity change in one second
_PROCESS_NOISE_PER_VELOCITY = 1.5  # perspective accelerates the box of a passing object
_RELATIVE_SIZE_STD = np.array([0.12, 0.06])  # walking or turning changes the width, but not the height
_PIXEL_SIZE = 1 / 640  # one pixel of the network input
_LOG_SIZE_LIMITS = (-14.0, 2.0)  # these keep a diverging prediction finite


def convert_xyxy_to_state(xyxy: Boxes) -> Boxes:
    """Convert `xyxy` to centre x, centre y, log width and log height."""
    sizes = np.maximum(xyxy[:, 2:] - xyxy[:, :2], _PIXEL_SIZE / 10)
    return np.concatenate([xyxy[:, :2] + sizes / 2, np.log(sizes)], axis=1)


def convert_state_to_xyxy(boxes: Boxes) -> Boxes:
    """Convert `boxes` from centre x, centre y, log width and log height to xyxy."""
    half_sizes = np.exp(boxes[:, 2:]) / 2
    return np.concatenate([boxes[:, :2] - half_sizes, boxes[:, :2] + half_sizes], axis=1)


class BoxKalmanFilter:
    """The filter states of N tracks."""

    def __init__(self) -> None:
        # Axis 0: position, velocity, position variance, position-velocity covariance, velocity variance.
        self._state = np.empty((5, 0, 4))

    @property
    def boxes(self) -> Boxes:
        return self._state[0]

    def add_tracks(self, boxes: Boxes) -> None:
        """Append one track for each of `boxes`, with an unknown velocity."""
        initial_state = np.zeros((5, len(boxes), 4))
        initial_state[0] = boxes
        initial_state[2] = _compute_measurement_variance(boxes)
        initial_state[4] = _compute_scaled_variance(_INITIAL_VELOCITY_STD, boxes)
        self._state = np.concatenate([self._state, initial_state], axis=1)

    def retain_tracks(self, track_indices: NDArray[np.intp]) -> None:
        """Delete every track that is not in `track_indices`."""
        self._state = self._state.take(track_indices, 1)

    def predict_state(self, time_step: float) -> None:
        """Advance every track by `time_step` seconds."""
        position, velocity, position_variance, covariance, velocity_variance = self._state
        process_noise = time_step * (
            _compute_scaled_variance(_PROCESS_NOISE_STD, position)
            + (_PROCESS_NOISE_PER_VELOCITY * velocity) ** 2
        )
        position += velocity * time_step
        position[:, 2:].clip(*_LOG_SIZE_LIMITS, out=position[:, 2:])
        position_variance += time_step * (
            2 * covariance + time_step * (velocity_variance + process_noise / 3)
        )
        covariance += time_step * (velocity_variance + process_noise / 2)
        velocity_variance += process_noise

    def compute_association_cost(self, boxes: Boxes) -> NDArray[np.float64]:
        """Return -2 log likelihood, up to a constant, with a row per track and a column per box."""
        predicted_boxes = self.boxes
        variance = self._state[2] + _compute_measurement_variance(predicted_boxes)
        weighted_boxes = predicted_boxes / variance
        # The squared differences are expanded, so that one matrix product covers all pairs.
        track_terms = np.concatenate([1 / variance, -2 * weighted_boxes], 1)
        cost_matrix = track_terms @ np.concatenate([boxes**2, boxes], 1).T
        cost_matrix += (weighted_boxes * predicted_boxes + np.log(variance)).sum(1, keepdims=True)
        return cost_matrix

    def update_state(
        self, track_indices: NDArray[np.intp], boxes: Boxes, variance_factors: NDArray[np.floating]
    ) -> None:
        """Correct the tracks at `track_indices` with `boxes`, whose variance has `variance_factors` (N,)."""
        state = self._state.take(track_indices, 1)
        kalman_gains = state[2:4] / (
            state[2] + _compute_measurement_variance(boxes) * variance_factors[:, None]
        )
        state[:2] += kalman_gains * (boxes - state[0])
        state[4] -= kalman_gains[1] * state[3]
        state[2:4] *= 1 - kalman_gains[0]
        self._state[:, track_indices] = state


def _compute_scaled_variance(std_terms: NDArray[np.float64], boxes: Boxes) -> Boxes:
    """Sum the variances of `std_terms[0]`, scaled by the height of `boxes`, and of `std_terms[1]`."""
    return np.exp(2 * boxes[:, 3:]) * std_terms[0] ** 2 + std_terms[1] ** 2


def _compute_measurement_variance(boxes: Boxes) -> Boxes:
    """Return the variance of a detector's error in each coordinate of `boxes`."""
    squared_sizes = np.exp(2 * boxes[:, 2:])
    relative_variance = _RELATIVE_SIZE_STD**2 + _PIXEL_SIZE**2 / squared_sizes
    return np.concatenate([relative_variance * squared_sizes / 4, relative_variance], axis=1)
