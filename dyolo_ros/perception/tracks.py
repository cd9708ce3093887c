"""The confirmed tracks of one camera at one frame."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Tracks:
    """N confirmed objects in ascending id order, including those that coast through a missed detection.

    The 3D fields are in the optical frame, and are all None without a valid calibration. An object that
    cannot be ranged has a zero position, velocity and size, and `UNKNOWN_VARIANCE` on each axis.
    """

    track_ids: NDArray[np.int64]  # (N,) the same ids as in `Detections.track_ids`
    xyxy: NDArray[np.float32]  # (N, 4) in source pixels, clipped to the frame; predicted while coasting
    scores: NDArray[np.float32]  # (N,) the existence probability, from 0 to 1
    class_ids: NDArray[np.int64]  # (N,) the voted class, as indices into `class_names`
    class_names: tuple[str, ...]  # all of the model's classes
    seconds_since_detection: NDArray[np.float64]  # (N,) 0 if detected in this frame, above 0 while coasting
    positions: NDArray[np.float64] | None = None  # (N, 3) metres: the centre of the near face
    covariances: NDArray[np.float64] | None = None  # (N, 3, 3) of `positions`
    velocities: NDArray[np.float64] | None = None  # (N, 3) m/s: the time derivative of `positions`
    velocity_covariances: NDArray[np.float64] | None = None  # (N, 3, 3) of `velocities`
    # (N, 3) metres: the upright object's length, width and height. The height is estimated. The length and
    # width are typical values for the class and that height, since the heading is not observed.
    sizes: NDArray[np.float64] | None = None
    # (3, 3) whose columns are the directions of `sizes`: forward along the road, left and up.
    axes: NDArray[np.float64] | None = None

    def __len__(self) -> int:
        return len(self.track_ids)

    @property
    def has_position(self) -> NDArray[np.bool_]:
        """Whether each track is ranged."""
        return np.zeros(len(self), bool) if self.sizes is None else self.sizes[:, 2] > 0

    @property
    def names(self) -> list[str]:
        """The class name of each track."""
        return [self.class_names[class_id] for class_id in self.class_ids.tolist()]
