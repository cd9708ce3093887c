"""A recording's statistics without ground truth: objects, camera faults, tracks and collision times."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from dyolo_ros.errors import BlankFrameError, FrameError, MissingKeyframeError
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.visibility.estimation import Condition

_NORMAL_CONDITIONS = (Condition.CLEAR, Condition.FOGGY, Condition.DARK)
_MAX_FAULT_GAP_SECONDS = 1.0  # a fault that recurs within this time continues its interval


@dataclass
class FaultInterval:
    """A period in which a camera had one type of fault. The fields are JSON keys."""

    fault: str
    start_seconds: float
    end_seconds: float
    frame_count: int = 0


@dataclass
class TrackSpan:
    """The first and last detection of a confirmed track. The fields are JSON keys."""

    class_name: str
    start_seconds: float
    end_seconds: float


@dataclass
class CameraActivity:
    """One camera's results with the first configuration. The fields are JSON keys.

    Each series has one value per frame, as in `Timeline`, and None for a frame without a result.
    """

    has_result: list[bool] = field(default_factory=list)
    objects_by_class: dict[str, list[int | None]] = field(default_factory=dict)
    # Seconds. None stands for an unknown time, and for no object on a collision course.
    times_to_collision: list[float | None] = field(default_factory=list)
    ranged_frame_count: int = 0  # the frames whose time to collision is known, including infinity
    disagreements: dict[str, list[int | None]] = field(default_factory=dict)  # by other configuration
    faults: list[FaultInterval] = field(default_factory=list)
    tracks: dict[int, TrackSpan] = field(default_factory=dict)  # by track id

    def add_frame(
        self, seconds: float, result: Detections | FrameError, disagreement_counts: Mapping[str, int | None]
    ) -> None:
        """Append the `result` of the frame at `seconds`, and each configuration's unmatched box count."""
        detections = None if isinstance(result, FrameError) else result
        class_counts = Counter(() if detections is None else detections.names)
        for name in sorted(class_counts.keys() - self.objects_by_class.keys()):
            self.objects_by_class[name] = [0 if has_result else None for has_result in self.has_result]
        for name, counts in self.objects_by_class.items():
            counts.append(None if detections is None else class_counts[name])
        self.has_result.append(detections is not None)
        for name, box_count in disagreement_counts.items():
            self.disagreements.setdefault(name, []).append(box_count)
        time_to_collision = None if detections is None else detections.time_to_collision
        self.ranged_frame_count += time_to_collision is not None
        is_finite = time_to_collision is not None and math.isfinite(time_to_collision)
        self.times_to_collision.append(round(time_to_collision or 0.0, 2) if is_finite else None)
        if fault := get_fault_name(result):
            self._record_fault(fault, seconds)
        if detections is not None and (tracks := detections.tracks):
            for track_id, name, age in zip(
                tracks.track_ids.tolist(), tracks.names, tracks.seconds_since_detection.tolist(), strict=True
            ):
                span = self.tracks.setdefault(track_id, TrackSpan(name, seconds, seconds))
                span.class_name, span.end_seconds = name, span.end_seconds if age else seconds

    def _record_fault(self, fault: str, seconds: float) -> None:
        interval = next((interval for interval in reversed(self.faults) if interval.fault == fault), None)
        if not interval or seconds - interval.end_seconds > _MAX_FAULT_GAP_SECONDS:
            self.faults.append(interval := FaultInterval(fault, seconds, seconds))
        interval.end_seconds = seconds
        interval.frame_count += 1


def get_fault_name(result: Detections | FrameError) -> str | None:
    """Return the camera fault that `result` shows, if any. Fog and darkness are not faults."""
    if isinstance(result, MissingKeyframeError):
        return None
    if isinstance(result, FrameError):
        return "blank" if isinstance(result, BlankFrameError) else "unreadable"
    return None if result.condition in _NORMAL_CONDITIONS else str(result.condition.value)
