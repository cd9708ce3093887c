"""The in-memory representation of a dataset, independent of its layout on disk."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class LabelledImage:
    """An image file and its N ground-truth boxes."""

    path: Path
    xyxy: NDArray[np.float32]  # (N, 4), in source image pixels
    names: tuple[str, ...]  # (N,) class names
    ignored: NDArray[np.bool_]  # (N,) True for ignore regions, such as difficult objects and crowds
    scores: NDArray[np.float32] | None = None  # (N,) of model-labelled boxes; None if no box has a score


@dataclass(frozen=True)
class Dataset:
    """The labelled images of one split."""

    images: list[LabelledImage]
    classes: tuple[str, ...]  # the labelled classes; objects of other classes may be present without a box
    origins: dict[str, str] = field(default_factory=dict)  # "file:line" of the first box, by class name


SplitReaders = dict[str, Callable[[], Dataset]]  # the function that reads each split, by split name
