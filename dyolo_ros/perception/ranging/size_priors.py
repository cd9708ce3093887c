"""The typical dimensions of each class of road user."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.model_files.class_names import normalise_class_name

FloatArray = NDArray[np.float64]


class SizePriors(NamedTuple):
    """Dimensions of N objects in metres. `height_std` and `min_height` are NaN for an unknown class."""

    length: FloatArray
    width: FloatArray
    height: FloatArray
    height_std: FloatArray
    min_height: FloatArray  # of an object that the covariance must cover, such as a child
    width_variation: FloatArray  # the standard deviation of each side between frames, as from walking


_SIZES_BY_CLASS = {  # in the order of `SizePriors`
    "person": (0.4, 0.6, 1.70, 0.11, 1.0, 0.12),
    "bicycle": (1.7, 0.6, 1.10, 0.17, 0.8, 0.05),
    "car": (4.4, 1.8, 1.55, 0.14, 1.3, 0),
    "motorbike": (2.0, 0.8, 1.20, 0.18, 0.9, 0.05),
    "bus": (11.0, 2.5, 3.20, 0.40, 2.4, 0),
    "truck": (7.0, 2.4, 2.90, 0.70, 1.7, 0),
}
_UNKNOWN_SIZE = (1.0, 1.0, 1.0, np.nan, np.nan, 0.05)  # time to collision needs only the proportions


def get_size_priors(class_names: tuple[str, ...], class_ids: NDArray[np.int64]) -> SizePriors:
    """Return the dimensions for each of `class_ids`, which are indices into `class_names`."""
    return SizePriors(*_build_size_table(class_names).take(class_ids, 1))


@lru_cache
def _build_size_table(class_names: tuple[str, ...]) -> FloatArray:
    return np.array(
        [_SIZES_BY_CLASS.get(normalise_class_name(name), _UNKNOWN_SIZE) for name in class_names]
    ).T
