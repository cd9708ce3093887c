"""Recognition of the outputs that have a box for each cell of a feature pyramid."""

from enum import Enum

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.imaging.image import ImageSize

_SUPPORTED_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32))


class OutputLayout(Enum):
    """The layout of an export's output. Each value is the output's shape."""

    YOLOV8 = "[1, 4 + classes, cells]"
    YOLOV5 = "[1, 3 x cells, 5 + classes]"
    YOLOX = "[1, cells, 5 + classes]"


def detect_layout(
    output_shape: tuple[int, ...], input_size: ImageSize
) -> tuple[OutputLayout, NDArray[np.float32]] | None:
    """Return the layout that gives `output_shape` at `input_size` and its `make_cell_grid`, or None."""
    if len(output_shape) != 3 or min(output_shape[1:]) < 5:
        return None
    for strides in _SUPPORTED_STRIDES:
        for layout, cell_count, anchor_count in (
            (OutputLayout.YOLOV8, output_shape[2], 1),
            (OutputLayout.YOLOV5, output_shape[1], 3),
            (OutputLayout.YOLOX, output_shape[1], 1),
        ):
            cell_grid = make_cell_grid(input_size, np.repeat(strides, anchor_count).tolist())
            if cell_count == cell_grid.shape[1]:
                return layout, cell_grid
    return None


def find_layout_mismatch(rows: NDArray[np.float32], layout: OutputLayout, *, has_corners: bool) -> str | None:
    """Describe why `rows`, which has the shape of `layout`, has other semantics, or return None.

    Args:
        rows: The output for the sample image, with one row per box coordinate or score.
        layout: The result of `detect_layout`.
        has_corners: The result of `has_corner_boxes`.
    """
    has_labels = layout is not OutputLayout.YOLOV8 and len(rows) == 6 and (rows[5] % 1 == 0).all()
    # The class score of a one-class YOLOv5 may be exactly 1, but not 0 where there is objectness.
    if has_labels and (has_corners or ((rows[5] != 1) & (rows[4] > 0)).any()):
        return (
            "each cell is a box, a score and a label, as in an export for DeepStream, whose family and "
            "preprocessing are unknown: use the export of the detector's own library"
        )
    if not ((rows[4:] >= 0) & (rows[4:] <= 1)).all():
        return "the scores are not in the range 0 to 1"
    if layout is OutputLayout.YOLOX:
        return "the output has no objectness row, which YOLOX has" if (rows[4] == 1).all() else None
    return "the box coordinates are not in pixels" if rows[:2].max() <= 2 else None


def has_corner_boxes(rows: NDArray[np.float32], cell_grid: NDArray[np.float32]) -> bool:
    """Return whether rows 2 and 3 are a corner, which moves with its cell, and not a size, which does not."""
    positions = cell_grid[:2] * cell_grid[2]
    positions -= positions.mean(axis=1, keepdims=True)
    return bool(((rows[2:4] * positions).sum(axis=1) > 0.5 * np.square(positions).sum(axis=1)).all())


def make_cell_grid(input_size: ImageSize, strides: list[int]) -> NDArray[np.float32]:
    """Return the column, row and stride of each cell of the feature pyramid, with shape (3, cells)."""
    levels = [
        np.meshgrid(range(-(-input_size.width // stride)), range(-(-input_size.height // stride)), stride)
        for stride in strides
    ]
    return np.hstack([np.reshape(level, (3, -1)) for level in levels]).astype(np.float32)
