"""The life cycle of one camera's tracks in the image plane: identity, existence and class."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.model_files.class_names import get_class_group_ids
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.tracking import existence
from dyolo_ros.perception.tracking.assignment import Indices
from dyolo_ros.perception.tracking.association import (
    compute_iou_matrix,
    find_duplicates,
    match_boxes,
    select_new_boxes,
)
from dyolo_ros.perception.tracking.box_noise import compute_variance_factors
from dyolo_ros.perception.tracking.kalman import (
    Boxes,
    BoxKalmanFilter,
    convert_state_to_xyxy,
    convert_xyxy_to_state,
)
from dyolo_ros.perception.tracking.track_table import TrackTable
from dyolo_ros.perception.tracks import Tracks

MIN_TRACKING_SCORE = 0.1  # the minimum score of a box that the tracker receives
MAX_COASTING_SECONDS = 0.55  # a track without a detection for longer is not reported
MAX_TRACK_AGE_SECONDS = 1.5  # a track without a detection for longer is deleted
MAX_TRACKS = 1000  # above this count, the least recently detected tracks are deleted

_DEFAULT_TIME_STEP_SECONDS = 0.05  # between frames whose stamps do not advance
_MISS_PENALTY_PER_SECOND = 4.0  # association cost per second in which a track had no detection
_UNCONFIRMED_PENALTY = 3.0  # association cost of a track without an id
_DUPLICATE_IOU = 0.55  # a coasting track that overlaps another track more is not reported


class TrackerUpdate(NamedTuple):
    """The state of all M tracks after one frame, including those that are not confirmed."""

    keys: NDArray[np.int64]  # (M,) ascending identifiers, which are never reused
    box_indices: Indices  # (M,) each track's box in this frame, or -1
    box_track_ids: NDArray[np.int64]  # per box, or 0 for a weak box without a confirmed track
    box_class_ids: NDArray[np.int64]  # per box, the voted class of its track
    box_variance_factors: NDArray[np.floating]  # per box, from its score
    tracks: Tracks  # the confirmed tracks, without 3D fields
    track_indices: Indices  # the index in `keys` of each of `tracks`


class Tracker:
    """A multi-object tracker. Track ids increase from 1, and are never reused."""

    def __init__(self, class_names: tuple[str, ...]) -> None:
        self._class_names, self._group_ids = class_names, get_class_group_ids(class_names)
        self._kalman_filter = BoxKalmanFilter()
        self._table = TrackTable(len(class_names))
        self._previous_stamp = math.nan

    def reset(self) -> None:
        """Delete every track."""
        self._retain_tracks(np.empty(0, np.intp))

    def __call__(
        self,
        detections: Detections,
        thresholds: NDArray[np.float32],
        image_size: ImageSize,
        stamp: float,
        *,
        is_sideways: bool = False,
    ) -> TrackerUpdate:
        """Update the tracks with one frame.

        Args:
            detections: The frame's boxes. Those that reach their threshold come first.
            thresholds: The reporting threshold of each class.
            image_size: The size of the frame.
            stamp: The capture time in seconds. A decrease deletes every track.
            is_sideways: Whether an upright object's height is along the image's x axis.
        """
        axes = [1, 0, 3, 2] if is_sideways else slice(None)
        max_xyxy = np.array(image_size.to_opencv() * 2, np.float32)
        frame_extent = max_xyxy[axes][:2] / max(image_size)
        time_step = self._predict_tracks(stamp, frame_extent)
        boxes = convert_xyxy_to_state(detections.xyxy[:, axes].astype(np.float64) / max(image_size))
        reported_count = int(np.count_nonzero(detections.scores >= thresholds[detections.class_ids]))
        variance_factors = compute_variance_factors(detections.scores)
        box_indices = self._associate_boxes(
            boxes, detections.class_ids, variance_factors, reported_count, time_step
        )
        (rows,) = (box_indices >= 0).nonzero()
        columns, table = box_indices[rows], self._table

        scores = np.zeros(len(table))
        scores[rows], table.seconds_since_detection[rows] = detections.scores[columns], 0
        table.vote_classes(rows, detections.class_ids[columns], scores[rows], time_step)
        relative_heights = np.exp(self._kalman_filter.boxes[:, 3]) / frame_extent[1]
        table.log_odds = existence.update_log_odds(
            table.log_odds, scores, thresholds[table.class_ids], relative_heights, time_step
        )
        table.is_confirmed = existence.confirm_tracks(table.log_odds, table.is_confirmed)
        table.assign_track_ids(
            table.is_confirmed | ((box_indices >= 0) & (box_indices < reported_count)), box_indices
        )
        box_track_ids, box_class_ids = np.zeros(len(boxes), np.int64), detections.class_ids.copy()
        box_track_ids[columns], box_class_ids[columns] = table.track_ids[rows], table.class_ids[rows]

        xyxy = (convert_state_to_xyxy(self._kalman_filter.boxes) * max(image_size))[:, axes]
        xyxy[rows] = detections.xyxy.take(columns, 0)
        rows = self._select_reported_tracks(xyxy)
        tracks = Tracks(
            track_ids=table.track_ids[rows],
            xyxy=np.minimum(np.maximum(xyxy.take(rows, 0), 0), max_xyxy, dtype=np.float32),
            scores=1 / (1 + np.exp(-table.log_odds[rows], dtype=np.float32)),
            class_ids=table.class_ids[rows],
            class_names=self._class_names,
            seconds_since_detection=table.seconds_since_detection[rows],
        )
        return TrackerUpdate(
            table.keys, box_indices, box_track_ids, box_class_ids, variance_factors, tracks, rows
        )

    def _predict_tracks(self, stamp: float, frame_extent: Boxes) -> float:
        """Delete expired tracks, advance the others to `stamp`, and return the time step in seconds."""
        elapsed_seconds, self._previous_stamp = stamp - self._previous_stamp, stamp
        if elapsed_seconds < 0:
            self.reset()
        time_step = (
            min(elapsed_seconds, 2 * MAX_TRACK_AGE_SECONDS)
            if elapsed_seconds > 0
            else _DEFAULT_TIME_STEP_SECONDS
        )
        table, centres = self._table, self._kalman_filter.boxes[:, :2]
        ages = table.seconds_since_detection
        is_expired = (ages > 0) & ((centres < 0) | (centres > frame_extent)).any(1)
        ages += time_step
        is_expired |= ages > MAX_TRACK_AGE_SECONDS
        is_expired |= (table.track_ids == 0) & (table.log_odds < existence.DELETION_LOG_ODDS)
        if len(table) > MAX_TRACKS:
            is_expired[np.argsort(ages, kind="stable")[MAX_TRACKS:]] = True
        if is_expired.any():
            self._retain_tracks(np.flatnonzero(~is_expired))
        self._kalman_filter.predict_state(time_step)
        return time_step

    def _associate_boxes(
        self,
        boxes: Boxes,
        class_ids: NDArray[np.int64],
        variance_factors: NDArray[np.floating],
        reported_count: int,
        time_step: float,
    ) -> Indices:
        """Correct the tracks with `boxes`, and create tracks for the others. Return each track's box."""
        table, group_ids = self._table, self._group_ids[class_ids]
        miss_penalties = _MISS_PENALTY_PER_SECOND * (table.seconds_since_detection - time_step)
        box_indices = match_boxes(
            self._kalman_filter,
            boxes,
            reported_count=reported_count,
            is_same_group=self._group_ids[table.class_ids, None] == group_ids,
            track_penalties=miss_penalties + _UNCONFIRMED_PENALTY * (table.track_ids == 0),
        )
        (rows,) = (box_indices >= 0).nonzero()
        columns = box_indices[rows]
        self._kalman_filter.update_state(rows, boxes.take(columns, 0), variance_factors[columns])
        if len(rows) == len(boxes):
            return box_indices
        new_indices = select_new_boxes(boxes, group_ids, box_indices, reported_count)
        self._kalman_filter.add_tracks(boxes[new_indices])
        table.add_tracks(class_ids[new_indices])
        return np.concatenate([box_indices, new_indices])

    def _select_reported_tracks(self, xyxy: Boxes) -> Indices:
        """Return the confirmed tracks in id order, without coasting tracks that duplicate another."""
        table, ages = self._table, self._table.seconds_since_detection
        (rows,) = (table.is_confirmed & (ages <= MAX_COASTING_SECONDS)).nonzero()
        if coasting_count := np.count_nonzero(ages[rows]):
            rows = rows[ages[rows].argsort(kind="stable")]
            coasting_indices = np.arange(len(rows) - coasting_count, len(rows))
            ious = compute_iou_matrix(xyxy[rows[coasting_indices]], xyxy[rows])
            is_duplicate = find_duplicates(
                coasting_indices, ious > _DUPLICATE_IOU, self._group_ids[table.class_ids[rows]]
            )
            rows = np.delete(rows, coasting_indices[is_duplicate])
        return rows[table.track_ids[rows].argsort()]

    def _retain_tracks(self, rows: Indices) -> None:
        self._kalman_filter.retain_tracks(rows)
        self._table.retain_tracks(rows)
