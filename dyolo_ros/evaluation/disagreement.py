"""Comparison of two sets of detections on one frame, without ground truth."""

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.model_files.class_names import normalise_class_name
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.tracking.assignment import solve_linear_assignment
from dyolo_ros.perception.tracking.association import compute_iou_matrix

_MIN_IOU = 0.5


def find_disagreements(first: Detections, second: Detections) -> tuple[Detections, Detections]:
    """Return the boxes of `first` and of `second` that match no box of the same class in the other.

    A class that only one of the two models knows is left out.
    """
    first_names, second_names = _normalise_names(first.names), _normalise_names(second.names)
    ious = compute_iou_matrix(first.xyxy.astype(float), second.xyxy.astype(float))
    rows, columns = solve_linear_assignment(
        -ious, (ious >= _MIN_IOU) & (first_names[:, None] == second_names)
    )
    is_only_first = np.isin(first_names, _normalise_names(list(second.class_names)))
    is_only_second = np.isin(second_names, _normalise_names(list(first.class_names)))
    is_only_first[rows] = is_only_second[columns] = False
    return first[is_only_first], second[is_only_second]


def _normalise_names(names: list[str]) -> NDArray[np.str_]:
    return np.array(list(map(normalise_class_name, names)), str)
