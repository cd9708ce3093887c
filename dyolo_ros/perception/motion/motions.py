"""The per-track arrays of the motion filter."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.perception.motion.edge_model import STATE_SIZE
from dyolo_ros.perception.ranging.size_priors import FloatArray
from dyolo_ros.perception.tracking.assignment import Indices


class Motions(NamedTuple):
    """The filter states of N tracks, in the level frame."""

    keys: NDArray[np.int64]  # (N,) ascending, from `TrackerUpdate`
    states: FloatArray  # (N, STATE_SIZE)
    covariances: FloatArray  # (N, STATE_SIZE, STATE_SIZE)
    corrections: FloatArray  # (N, 3) a moving average of the standardised position corrections
    height_sums: FloatArray  # (N, 3) weighted sums of 1, the height in metres, and its relative variance
    sizes: FloatArray  # (N, 3) the typical length, width and height of the track's class, in metres
    is_side_truncated: NDArray[np.bool_]  # (N,) whether the frame cut exactly one side of the latest box
    ray_errors: FloatArray  # (N, 3) from `BoxRanges`

    def select_rows(self, rows: Indices) -> "Motions":
        """Return a copy of the tracks at `rows`."""
        return Motions._make(array.take(rows, 0) for array in self)

    def get_heights(self) -> FloatArray:
        """Return each object's estimated height in metres, which is the unit of its state."""
        return self.height_sums[:, 1] / self.height_sums[:, 0]


def align_motions(motions: Motions | None, keys: NDArray[np.int64]) -> Motions:
    """Return `motions` with a row for each of `keys`. A new key, which is above every old one, gets NaN."""
    if motions is None or not len(motions.keys):
        return _create_motions(keys)
    old_count = keys.searchsorted(motions.keys[-1], "right")
    if old_count < len(motions.keys):
        motions = motions.select_rows(motions.keys.searchsorted(keys[:old_count]))
    if old_count == len(keys):
        return motions
    return Motions._make(map(np.concatenate, zip(motions, _create_motions(keys[old_count:]), strict=True)))


def _create_motions(keys: NDArray[np.int64]) -> Motions:
    def create_array(*shape: int) -> FloatArray:
        return np.full((len(keys), *shape), np.nan)

    return Motions(
        keys=keys,
        states=create_array(STATE_SIZE),
        covariances=create_array(STATE_SIZE, STATE_SIZE),
        corrections=create_array(3),
        height_sums=create_array(3),
        sizes=create_array(3),
        is_side_truncated=np.zeros(len(keys), bool),
        ray_errors=create_array(3),
    )
