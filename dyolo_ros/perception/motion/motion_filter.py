"""An extended Kalman filter for the 3D motion of tracks, vectorised over tracks.

The motion is in units of each object's own height (see `edge_model`), and that height is averaged
separately from the ranging results. An error in the height therefore scales the position and the velocity
together: it never looks like motion, and it cancels in the time to collision.
"""

import math

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.perception.motion.edge_model import (
    MAX_FACE_AZIMUTH,
    POSITION,
    STATE_SIZE,
    VELOCITY,
    WIDTH,
    EdgeMeasurements,
    linearise_edges,
)
from dyolo_ros.perception.motion.height_measurement import measure_heights
from dyolo_ros.perception.motion.motions import Motions, align_motions
from dyolo_ros.perception.ranging.position import BoxRanges
from dyolo_ros.perception.ranging.size_priors import SizePriors
from dyolo_ros.perception.tracking.assignment import Indices
from dyolo_ros.perception.tracking.tracker import TrackerUpdate

_INITIAL_VELOCITY_STD = np.array(
    [[3.0, 0.3, 20.0], [0.1, 0.0, 0.0]]
)  # m/s: constant, and per metre of distance
# The standard deviation that each state variable gains in one second. Each row has its own factor.
_PROCESS_NOISE_STD = np.array(
    [
        [0, 0, 0, 0.6, 0.05, 0.6, 0],  # metres: acceleration
        [0, 0.02, 0, 0.02, 0, 0, 0],  # distances: the camera's pitch and yaw
        [0, 0, 0, 0, 0, 0, 0.04],  # heights: the object turns
        [0, 0, 0, 0, 0, 0, 0.5],  # heights times the azimuth's sine: its real outline is no cuboid
    ]
)
_INITIAL_RELATIVE_DISTANCE_STD = 0.35
_INITIAL_RELATIVE_WIDTH_STD = 0.5
_HEIGHT_TIME_CONSTANT_SECONDS = 3.0
_OUTLIER_CHI_SQUARED = 13.0  # a larger innovation has a reduced gain
_RESTART_CHI_SQUARED = 150.0  # a larger innovation belongs to another object
_RESTART_RELATIVE_DEPTH_STD = 0.5  # reached if the frame cuts so many edges that the depth is not observed
_MANOEUVRE_TIME_CONSTANT_SECONDS = 0.4
_MANOEUVRE_THRESHOLD = 4.0  # of the squared mean correction, which is 1 on average at constant velocity
_MANOEUVRE_GAIN = 10.0
_IDENTITY = np.eye(STATE_SIZE)
_POSITION_DERIVATIVE = np.diag([1.0, 1.0, 1.0, 0.0], 3)


@np.errstate(all="ignore")  # a degenerate box propagates as NaN, and its track restarts at the next box
def update_motions(
    motions: Motions | None,
    update: TrackerUpdate,
    ranges: BoxRanges,
    time_step: float,
) -> Motions:
    """Advance `motions` by `time_step` seconds, and correct them with one frame.

    Args:
        motions: The previous result, or None to start again.
        update: The tracks that now exist, and their boxes.
        ranges: The ranging results of the frame.
        time_step: Seconds since the previous frame.

    Returns:
        A row for each of `update.keys`. It is NaN for a track that has not been ranged yet.
    """
    motions = align_motions(motions, update.keys)
    _predict_motions(motions, time_step)
    is_usable = np.append(np.isfinite(ranges.distances + ranges.angles.azimuths.sum(0)), False)  # index -1
    (rows,) = is_usable[update.box_indices].nonzero()
    if not len(rows):
        return motions
    columns = update.box_indices[rows]
    angles, sizes = ranges.angles.select_boxes(columns), np.array(ranges.sizes).take(columns, 1)
    motions.height_sums[rows[motions.sizes[rows, 2] != sizes[2]]] = 0  # the track or its class is new
    motions.height_sums[rows] += measure_heights(ranges).take(columns, 0)
    motions.sizes[rows], motions.ray_errors[rows] = sizes[:3].T, ranges.ray_errors.take(columns, 1).T
    motions.is_side_truncated[rows] = angles.is_truncated[0] != angles.is_truncated[2]
    if (is_new := np.isnan(motions.states[rows, 0])).any():
        _initialise_states(motions, rows[is_new], ranges, columns[is_new])
    for _ in range(2):  # the second pass restarts the tracks that are lost
        states = motions.states[rows]
        measurements = linearise_edges(
            states, SizePriors(*sizes), angles, update.box_variance_factors[columns]
        )
        if not (is_lost := _correct_states(motions, rows, measurements, time_step)).any():
            break
        rows, columns, sizes = rows[is_lost], columns[is_lost], sizes[:, is_lost]
        angles = ranges.angles.select_boxes(columns)
        _initialise_states(motions, rows, ranges, columns)
    return motions


def _predict_motions(motions: Motions, time_step: float) -> None:
    states, covariances = motions.states, motions.covariances
    squared_x = states[:, 0] ** 2
    factors = np.ones((len(_PROCESS_NOISE_STD), len(states)))
    factors[0] /= motions.sizes[:, 2] ** 2
    factors[1] = squared_x + states[:, 2] ** 2
    factors[3] = squared_x / factors[1]
    # Half of the noise is added before the transition, so that the acceleration reaches the position.
    half_noise = factors.T @ (time_step / 2 * _PROCESS_NOISE_STD**2)
    half_noise[:, VELOCITY] *= np.maximum(
        _MANOEUVRE_GAIN * (motions.corrections**2 - _MANOEUVRE_THRESHOLD), 1
    )
    variances = covariances.reshape(-1, STATE_SIZE**2)[:, :: STATE_SIZE + 1]
    variances += half_noise
    transition = _IDENTITY + time_step * _POSITION_DERIVATIVE
    states[:] = states @ transition.T
    np.matmul(
        transition,
        (covariances.reshape(-1, STATE_SIZE) @ transition.T).reshape(covariances.shape),
        out=covariances,
    )
    variances += half_noise
    motions.height_sums[:] *= math.exp(-time_step / _HEIGHT_TIME_CONSTANT_SECONDS)


def _initialise_states(motions: Motions, rows: Indices, ranges: BoxRanges, columns: Indices) -> None:
    """Start the tracks at `rows` near their boxes, with variances that the first correction reduces."""
    lengths, widths, heights = motions.sizes[rows].T
    angles, rays = ranges.angles.select_boxes(columns), ranges.rays[:, columns]
    distances = ranges.distances[columns] / motions.get_heights()[rows]
    cosines = np.maximum(rays[2], math.cos(MAX_FACE_AZIMUTH))
    side_widths = np.abs(rays[0]) * distances / (1 + distances * cosines * heights / lengths)
    box_widths = distances * (angles.azimuths[2] - angles.azimuths[0]) / cosines
    states, variances = np.zeros((2, len(rows), STATE_SIZE))
    states[:, POSITION] = positions = (rays * distances).T
    states[:, WIDTH] = np.maximum(box_widths - side_widths, 0.8 * widths / heights)
    states[:, VELOCITY] = np.nan_to_num(motions.states[rows, VELOCITY])  # a restart keeps it as the mean
    variances[:, :2] = 1
    variances[:, VELOCITY] = (_INITIAL_VELOCITY_STD[0] / heights[:, None]) ** 2
    variances[:, VELOCITY] += (_INITIAL_VELOCITY_STD[1] * distances[:, None]) ** 2
    variances[:, WIDTH] = (_INITIAL_RELATIVE_WIDTH_STD * states[:, WIDTH]) ** 2
    covariances = variances[:, None] * _IDENTITY
    covariances[:, POSITION, POSITION] += (
        _INITIAL_RELATIVE_DISTANCE_STD**2 * positions[:, None] * positions[..., None]
    )
    motions.states[rows], motions.covariances[rows], motions.corrections[rows] = states, covariances, 0


def _correct_states(
    motions: Motions, rows: Indices, measurements: EdgeMeasurements, time_step: float
) -> NDArray[np.bool_]:
    """Correct the tracks at `rows` with `measurements`. Return a mask of the lost ones."""
    covariances, (innovations, jacobians, noise) = motions.covariances.take(rows, 0), measurements
    cross_covariances = jacobians @ covariances
    transposed_cross_covariances = cross_covariances.transpose(0, 2, 1).copy()
    inverses = np.linalg.inv(jacobians @ transposed_cross_covariances + noise)
    weighted_innovations = innovations[:, None] @ inverses
    chi_squared = (weighted_innovations @ innovations[..., None])[:, 0]
    weights = np.sqrt(_OUTLIER_CHI_SQUARED / np.maximum(chi_squared, _OUTLIER_CHI_SQUARED))
    steps = weights * (weighted_innovations @ cross_covariances)[:, 0]
    reductions = transposed_cross_covariances @ (inverses @ cross_covariances)
    motions.states[rows] += steps
    covariances -= weights[..., None] * reductions
    motions.covariances[rows] = (covariances + covariances.transpose(0, 2, 1)) / 2  # against rounding errors
    decay = math.exp(-time_step / _MANOEUVRE_TIME_CONSTANT_SECONDS)
    standardised_steps = steps[:, POSITION] / np.sqrt(reductions.diagonal(0, 1, 2)[:, POSITION] + 1e-12)
    motions.corrections[rows] = (
        decay * motions.corrections[rows] + math.sqrt(1 - decay**2) * standardised_steps
    )
    max_variances = _RESTART_RELATIVE_DEPTH_STD**2 * np.maximum(motions.states[rows, 2] ** 2, 1)
    return ~((chi_squared[:, 0] < _RESTART_CHI_SQUARED) & (covariances[:, 2, 2] < max_variances))
