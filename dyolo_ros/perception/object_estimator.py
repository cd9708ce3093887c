"""The stages after detection for one camera: tracking, ranging, motion and time to collision."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.perception.calibration import Calibration
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.inference_task import StageTimer
from dyolo_ros.perception.motion.collision import compute_time_to_collision
from dyolo_ros.perception.motion.metric_tracks import add_metric_fields
from dyolo_ros.perception.motion.motion_filter import update_motions
from dyolo_ros.perception.motion.motions import Motions
from dyolo_ros.perception.ranging.box_angles import Vector, count_quarter_turns
from dyolo_ros.perception.ranging.position import BoxRanges, compute_positions, estimate_ranges
from dyolo_ros.perception.ranging.size_priors import get_size_priors
from dyolo_ros.perception.tracking.tracker import MAX_TRACK_AGE_SECONDS, Tracker, TrackerUpdate
from dyolo_ros.perception.visibility.estimation import Condition

_BOX_FIELDS = ("xyxy", "scores", "class_ids")


class FrameGeometry(NamedTuple):
    """The camera's geometry at one frame."""

    image_size: ImageSize
    calibration: Calibration | None = None
    camera_height: float | None = None  # metres above the road
    down: Vector = (0.0, 1.0, 0.0)  # the road's unit normal, in the optical frame


class ObjectEstimator:
    """Adds track ids, positions, tracks and the time to collision to one camera's detections."""

    def __init__(self, class_names: tuple[str, ...]) -> None:
        self._tracker = Tracker(class_names)
        self._motions: Motions | None = None
        self._motion_stamp = math.nan

    def __call__(
        self,
        detections: Detections,
        thresholds: NDArray[np.float32],
        geometry: FrameGeometry,
        stamp: float,
        *,
        tracking: bool,
        corridor_half_width: float,
    ) -> Detections:
        """Process one frame, and return the `detections` that reach their threshold, with the new fields.

        Args:
            detections: The frame's boxes. Those that reach their threshold come first.
            thresholds: The reporting threshold of each class.
            geometry: The camera at this frame.
            stamp: The capture time in seconds.
            tracking: Whether to track. False deletes every track.
            corridor_half_width: Metres on each side of the camera's axis, for the time to collision.
        """
        stage_timer, (image_size, calibration, camera_height, down) = StageTimer(), geometry
        reported_count = int(np.count_nonzero(detections.scores >= thresholds[detections.class_ids]))
        fields: dict[str, Any] = {name: getattr(detections, name)[:reported_count] for name in _BOX_FIELDS}
        update, class_ids = None, detections.class_ids
        if tracking:
            is_sideways = count_quarter_turns(down) % 2 == 1
            update = self._tracker(detections, thresholds, image_size, stamp, is_sideways=is_sideways)
            fields["track_ids"], class_ids = update.box_track_ids[:reported_count], update.box_class_ids
            fields["tracks"] = update.tracks if detections.is_fresh else None
            stage_timer.record_stage("tracking")
        else:
            self._tracker.reset()
        if calibration and (mismatch := calibration.describe_mismatch(image_size)):
            fields["ranging_error"] = mismatch
        elif calibration:
            ranges = estimate_ranges(
                detections.xyxy,
                get_size_priors(detections.class_names, class_ids),
                image_size,
                calibration,
                down=down,
                camera_height=camera_height,
                reported_count=reported_count,
            )
            positions, covariances = compute_positions(ranges)
            fields.update(positions=positions[:reported_count], covariances=covariances[:reported_count])
            if update and detections.condition is not Condition.FROZEN:
                motions, error = self._update_motions(update, ranges, stamp)
                if detections.is_fresh:
                    fields["tracks"] = add_metric_fields(update.tracks, motions, ranges.level_rotation)
                    time_to_collision = (
                        None if error else compute_time_to_collision(motions, corridor_half_width)
                    )
                    fields.update(time_to_collision=time_to_collision, ranging_error=error)
            stage_timer.record_stage("ranging")
        return replace(detections, **fields, seconds=detections.seconds | stage_timer.seconds_by_stage)

    def _update_motions(
        self, update: TrackerUpdate, ranges: BoxRanges, stamp: float
    ) -> tuple[Motions, str | None]:
        """Return the motions of `update.tracks`, and an error if `stamp` cannot give their velocities."""
        time_step, self._motion_stamp = stamp - self._motion_stamp, stamp
        if 0 < time_step <= MAX_TRACK_AGE_SECONDS:
            motions = update_motions(self._motions, update, ranges, time_step)
        else:
            motions = update_motions(None, update, ranges, 0.0)
        if time_step != 0:  # one repeated stamp does not discard the velocities
            self._motions = motions
        error = None
        if time_step == 0 or time_step > MAX_TRACK_AGE_SECONDS or not math.isfinite(stamp):
            error = f"velocities need stamps that advance, by at most {MAX_TRACK_AGE_SECONDS:g} s per frame"
        return motions.select_rows(update.track_indices), error
