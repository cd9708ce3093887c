"""The identity, class and existence of each track."""

import math

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.perception.tracking.assignment import Indices
from dyolo_ros.perception.tracking.existence import INITIAL_LOG_ODDS

_VOTE_TIME_CONSTANT_SECONDS = 5.0
_CLASS_CHANGE_VOTE_RATIO = 1.5  # hysteresis: another class needs this multiple of the current class's votes


class TrackTable:
    """Arrays with one row per track, in the order of creation."""

    def __init__(self, class_count: int) -> None:
        self.keys = np.empty(0, np.int64)  # ascending and never reused
        self.track_ids = np.empty(0, np.int64)  # 0 until the track or one of its boxes is reported
        self.class_ids = np.empty(0, np.int64)
        self.log_odds = np.empty(0)
        self.is_confirmed = np.empty(0, bool)
        self.seconds_since_detection = np.empty(0)
        self.votes = np.empty((0, class_count))
        self._next_key = self._next_track_id = 1

    def __len__(self) -> int:
        return len(self.keys)

    def add_tracks(self, class_ids: NDArray[np.int64]) -> None:
        """Append an unconfirmed track for each of `class_ids`."""
        track_count = len(class_ids)
        for name, array in self._get_arrays().items():
            setattr(
                self, name, np.concatenate([array, np.zeros((track_count, *array.shape[1:]), array.dtype)])
            )
        rows = slice(len(self) - track_count, None)
        self.keys[rows], self.class_ids[rows] = self._next_key + np.arange(track_count), class_ids
        self.log_odds[rows] = INITIAL_LOG_ODDS
        self._next_key += track_count

    def retain_tracks(self, rows: Indices) -> None:
        """Delete every track that is not in `rows`."""
        for name, array in self._get_arrays().items():
            setattr(self, name, array.take(rows, 0))

    def vote_classes(
        self, rows: Indices, class_ids: NDArray[np.int64], scores: NDArray[np.floating], time_step: float
    ) -> None:
        """Add `scores` as votes for `class_ids` to the tracks at `rows`, `time_step` seconds later."""
        self.votes *= math.exp(-time_step / _VOTE_TIME_CONSTANT_SECONDS)
        self.votes[rows, class_ids] = votes = self.votes[rows, class_ids] + scores
        is_outvoted = votes > _CLASS_CHANGE_VOTE_RATIO * self.votes[rows, self.class_ids[rows]]
        self.class_ids[rows[is_outvoted]] = class_ids[is_outvoted]

    def assign_track_ids(self, needs_id: NDArray[np.bool_], box_indices: Indices) -> None:
        """Give the next ids to the tracks in `needs_id` that have none, in the order of `box_indices`."""
        (rows,) = (needs_id & (self.track_ids == 0)).nonzero()
        if len(rows):
            self.track_ids[rows[box_indices[rows].argsort()]] = self._next_track_id + np.arange(len(rows))
            self._next_track_id += len(rows)

    def _get_arrays(self) -> dict[str, NDArray[np.generic]]:
        return {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
