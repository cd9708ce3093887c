"""The matching of one frame's boxes to tracks.

As in ByteTrack, reported boxes have priority over those below the threshold. The first stage uses
likelihood instead of IoU, because at 10 Hz a small or oncoming object moves by more than its own width
between frames.
"""

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.perception.tracking.assignment import Indices, solve_linear_assignment
from dyolo_ros.perception.tracking.kalman import Boxes, BoxKalmanFilter, convert_state_to_xyxy

_NEW_TRACK_COST = -4.0  # the association cost above which a new object is more likely
_WEAK_BOX_PENALTY = 5.0  # association cost for a box below the threshold
_WEAK_BOX_WEIGHT = 0.2  # of its gain, so that a reported box wins a conflict
_REPORTED_MIN_IOU = 0.3
_WEAK_MIN_IOU = 0.5
_MAX_COVERED_FRACTION = 0.6  # a weak box that lies further inside a stronger box is a part of it


def match_boxes(
    kalman_filter: BoxKalmanFilter,
    boxes: Boxes,
    *,
    reported_count: int,
    is_same_group: NDArray[np.bool_],
    track_penalties: NDArray[np.float64],
) -> Indices:
    """Return the index of each track's box, or -1 if it has none.

    Args:
        kalman_filter: The predicted tracks.
        boxes: The frame's boxes, in the filter's coordinates.
        reported_count: The number of leading `boxes` that reach their threshold.
        is_same_group: Whether the classes of a track (row) and a box (column) are compatible.
        track_penalties: An additional association cost for each track.
    """
    cost_matrix = kalman_filter.compute_association_cost(boxes)
    cost_matrix += track_penalties[:, None] - _NEW_TRACK_COST
    cost_matrix[:, reported_count:] += _WEAK_BOX_PENALTY
    cost_matrix[:, reported_count:] *= _WEAK_BOX_WEIGHT
    rows, columns = solve_linear_assignment(cost_matrix, is_same_group & (cost_matrix < 0))
    box_indices = np.full(len(cost_matrix), -1)
    box_indices[rows] = columns
    if len(rows) < min(cost_matrix.shape):  # the second stage matches boxes whose shape changed
        free_rows, free_columns = np.flatnonzero(box_indices < 0), _find_unmatched_boxes(columns, len(boxes))
        iou_matrix = compute_iou_matrix(
            convert_state_to_xyxy(kalman_filter.boxes[free_rows]), convert_state_to_xyxy(boxes[free_columns])
        )
        is_reported = free_columns < reported_count
        is_allowed = iou_matrix >= np.where(is_reported, _REPORTED_MIN_IOU, _WEAK_MIN_IOU)
        rows, columns = solve_linear_assignment(
            -iou_matrix - 2 * is_reported, is_allowed & is_same_group[free_rows][:, free_columns]
        )
        box_indices[free_rows[rows]] = free_columns[columns]
    return box_indices


def select_new_boxes(
    boxes: Boxes, group_ids: NDArray[np.int64], box_indices: Indices, reported_count: int
) -> Indices:
    """Return the `boxes` that start a track: those not in `box_indices`, except weak parts of other boxes."""
    indices = _find_unmatched_boxes(box_indices, len(boxes))
    if (is_weak := indices >= reported_count).any():
        xyxy = convert_state_to_xyxy(boxes)
        is_covered = compute_iou_matrix(xyxy[indices], xyxy, over_row_area=True) > _MAX_COVERED_FRACTION
        return indices[~(is_weak & find_duplicates(indices, is_covered, group_ids))]
    return indices


def find_duplicates(
    indices: Indices, is_overlapping: NDArray[np.bool_], group_ids: NDArray[np.int64]
) -> NDArray[np.bool_]:
    """Return whether each box at `indices` overlaps a box of its group that has a lower index.

    `is_overlapping` has a row for each of `indices`, and a column for each of `group_ids`.
    """
    is_earlier = indices[:, None] > np.arange(len(group_ids))
    return np.asarray((is_overlapping & is_earlier & (group_ids[indices, None] == group_ids)).any(1))


def _find_unmatched_boxes(box_indices: Indices, box_count: int) -> Indices:
    """Return the indices below `box_count` that are not in `box_indices`, in which -1 is ignored."""
    return np.flatnonzero(np.bincount(box_indices + 1, minlength=box_count + 1)[1:] == 0)


def compute_iou_matrix(row_xyxy: Boxes, column_xyxy: Boxes, *, over_row_area: bool = False) -> Boxes:
    """Return the intersection of each pair of boxes over their union, or with `over_row_area` the row's."""
    # Contiguous coordinate arrays make the broadcast operations faster.
    rows, columns = np.ascontiguousarray(row_xyxy.T)[:, :, None], np.ascontiguousarray(column_xyxy.T)[:, None]
    overlap_sizes = np.maximum(np.minimum(rows[2:], columns[2:]) - np.maximum(rows[:2], columns[:2]), 0)
    intersections = overlap_sizes[0] * overlap_sizes[1]
    row_areas = (rows[2] - rows[0]) * (rows[3] - rows[1])
    if over_row_area:
        return intersections / row_areas
    return intersections / (row_areas + (columns[2] - columns[0]) * (columns[3] - columns[1]) - intersections)
