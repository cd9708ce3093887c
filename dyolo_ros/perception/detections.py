"""The detection result for one frame."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.perception.tracks import Tracks
from dyolo_ros.perception.visibility.estimation import Condition

_PER_OBJECT_FIELDS = ("xyxy", "scores", "class_ids", "track_ids", "positions", "covariances")


@dataclass(frozen=True, eq=False)
class Detections:
    """N objects in descending score order. Index with a mask, a slice or indices to select a subset."""

    xyxy: NDArray[np.float32]  # (N, 4) left, top, right, bottom in source pixels, clipped to the frame
    scores: NDArray[np.float32]  # (N,) from 0 to 1
    class_ids: NDArray[np.int64]  # (N,) indices into `class_names`
    class_names: tuple[str, ...]  # all of the model's classes
    visibility: float = 1.0  # of the frame, from 0 (no contrast) to 1 (clear)
    condition: Condition = Condition.CLEAR
    dehazed: bool = False  # whether the detector's input was dehazed
    track_ids: NDArray[np.int64] | None = None  # (N,) set by a `Stream` with tracking enabled
    positions: NDArray[np.float64] | None = None  # (N, 3) metres in the optical frame, if calibrated
    covariances: NDArray[np.float64] | None = None  # (N, 3, 3) of `positions`
    seconds: dict[str, float] = field(default_factory=dict)  # the duration of each stage, in execution order
    tracks: Tracks | None = None  # None with tracking disabled, and for a frozen or stale frame
    # Seconds until the first track in the corridor reaches the camera, or infinity if there is none.
    # None means unknown: `tracks` is None, there is no calibration, or `ranging_error` is set.
    time_to_collision: float | None = None
    ranging_error: str | None = None  # why a calibrated stream gives no positions or no time to collision
    blank_cause: str | None = None  # the likely cause of `Condition.BLANK`

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, index: NDArray[Any] | slice | list[int] | int) -> "Detections":
        row_indices = np.atleast_1d(np.arange(len(self))[index])
        arrays = {name: getattr(self, name) for name in _PER_OBJECT_FIELDS}
        subset = {name: array[row_indices] for name, array in arrays.items() if array is not None}
        return replace(self, **subset)

    @property
    def names(self) -> list[str]:
        """The class name of each object."""
        return [self.class_names[class_id] for class_id in self.class_ids.tolist()]

    @property
    def is_fresh(self) -> bool:
        """Whether the frame is neither frozen nor stale."""
        return self.condition not in (Condition.FROZEN, Condition.STALE)
