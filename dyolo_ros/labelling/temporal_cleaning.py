"""Correction of one frame's boxes with short tracks, followed forwards and backwards in time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.model_files.class_names import get_class_group_ids
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.tracking.assignment import solve_linear_assignment
from dyolo_ros.perception.tracking.association import compute_iou_matrix

IGNORE_REGION_SCORE_RATIO = (
    0.5  # from this fraction of the threshold up to the threshold, a box is an ignore region
)
_MIN_TRACK_IOU = 0.25
_CONTEXT_WEIGHT = 0.5  # of the track's mean score in the other frames


def clean_detections(
    detections: Detections,
    previous_frames: Sequence[Detections],
    next_frames: Sequence[Detections],
    min_score: float,
) -> Detections:
    """Return the boxes that are labels or ignore regions, with the score and voted class of their tracks.

    An object that is missed, but reaches `min_score` in both adjacent frames, gets an interpolated ignore
    region. A box that reaches `min_score` in its own frame is never dropped.

    Args:
        detections: The candidates of the frame to label.
        previous_frames: The candidates of the preceding frames, the nearest first.
        next_frames: The candidates of the following frames, the nearest first.
        min_score: The minimum score of a label.
    """
    ignore_region_score = IGNORE_REGION_SCORE_RATIO * min_score
    if context_count := len(previous_frames) + len(next_frames):
        votes = (
            _sum_track_scores(detections, previous_frames) + _sum_track_scores(detections, next_frames)
        ) / context_count
        votes *= _CONTEXT_WEIGHT
        votes[np.arange(len(detections)), detections.class_ids] += (1 - _CONTEXT_WEIGHT) * detections.scores
        detections = replace(detections, scores=votes.sum(1).astype(np.float32), class_ids=votes.argmax(1))
    detections = detections[detections.scores >= ignore_region_score]
    if not (previous_frames and next_frames):
        return detections
    previous_boxes, next_boxes = (
        frame[frame.scores >= min_score] for frame in (previous_frames[0], next_frames[0])
    )
    rows, columns = _match_boxes(previous_boxes, next_boxes)
    interpolated_boxes = replace(
        previous_boxes[rows], xyxy=(previous_boxes.xyxy[rows] + next_boxes.xyxy[columns]) / 2
    )
    missed_boxes = interpolated_boxes[
        np.setdiff1d(np.arange(len(rows)), _match_boxes(interpolated_boxes, detections)[0])
    ]
    return replace(
        detections,
        xyxy=np.concatenate([detections.xyxy, missed_boxes.xyxy]),
        scores=np.concatenate([detections.scores, np.full_like(missed_boxes.scores, ignore_region_score)]),
        class_ids=np.concatenate([detections.class_ids, missed_boxes.class_ids]),
    )


def _sum_track_scores(detections: Detections, frames: Sequence[Detections]) -> NDArray[np.float64]:
    """Follow each box through `frames` at constant velocity, and sum its scores there for each class."""
    score_sums = np.zeros((len(detections), len(detections.class_names)))
    predicted_boxes = replace(detections, xyxy=detections.xyxy.copy())
    velocities = np.zeros_like(detections.xyxy)
    for frame_count, frame in enumerate(frames, 1):
        rows, columns = _match_boxes(predicted_boxes, frame)
        score_sums[rows, frame.class_ids[columns]] += frame.scores[columns]
        corner_shifts = (frame.xyxy[columns] - detections.xyxy[rows]) / frame_count
        velocities[rows] = np.tile((corner_shifts[:, :2] + corner_shifts[:, 2:]) / 2, 2)
        predicted_boxes.xyxy[rows] = frame.xyxy[columns]
        predicted_boxes.xyxy[:] += velocities
    return score_sums


def _match_boxes(first: Detections, second: Detections) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Return the index pairs of overlapping boxes in one class group, with a preference for high scores."""
    group_ids = get_class_group_ids(first.class_names)
    ious = compute_iou_matrix(first.xyxy.astype(float), second.xyxy.astype(float))
    is_same_group = group_ids[first.class_ids][:, None] == group_ids[second.class_ids]
    costs = -ious * first.scores[:, None] * second.scores
    return solve_linear_assignment(costs, is_same_group & (ious >= _MIN_TRACK_IOU))
