"""One camera's frame counters, and the metrics and health status derived from them."""

import statistics
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dyolo_ros.errors import describe_exception
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.visibility.estimation import Condition
from dyolo_ros.perception.visibility.freshness import MAX_AGE_SECONDS
from dyolo_ros.ros.diagnostics.status import HealthStatus, Severity

_WINDOW_SECONDS = 3.0  # the sliding window for frame rates and the loss ratio
_DISCOVERY_TIMEOUT_SECONDS = 3.0  # the time that DDS may take to discover a publisher
_FAILURE_HOLD_SECONDS = 1.2  # longer than the report period, so that a periodic report includes each failure
_LOSS_RATIO_THRESHOLD = 0.1
_DIAGNOSIS_PERIOD_SECONDS = (
    1.0  # a diagnosis can list the whole ROS graph, on the thread that receives frames
)

_CONDITION_WARNINGS = {
    Condition.FOGGY: "fog: the visual range is reduced",
    Condition.DARK: "dark: the image brightness is low",
    Condition.ROTATED: "rotated: the image appears to be on its side or upside down. Set camera_rotations",
    Condition.OBSTRUCTED: "obstructed: the lens is wet, dirty or partly covered",
    Condition.STALE: f"stale: the stamps differ from the node's clock by over {MAX_AGE_SECONDS:g} s. "
    "Check the driver's queue, the clock synchronisation and use_sim_time",
    Condition.FROZEN: "frozen: the camera repeats earlier images",
}


class FrameFailure(NamedTuple):
    """An exception from processing a frame, and its monotonic time."""

    timestamp: float
    error: Exception

    @property
    def is_recent(self) -> bool:
        return time.monotonic() - self.timestamp < _FAILURE_HOLD_SECONDS


class _CounterSample(NamedTuple):
    """The frame counters at monotonic time `seconds`, or the difference between two such samples."""

    seconds: float
    received_count: int
    processed_count: int
    lost_count: int


class CameraHealth:
    """Counts one camera's frames, and derives its metrics and status.

    One worker thread at a time calls `record_result` and `record_failure`, and the executor's thread calls
    the other methods. There is no lock: each attribute has one writer, and the GIL makes assignments atomic.
    """

    def __init__(self) -> None:
        self.last_failure: FrameFailure | None = None
        self._received_count = self._dropped_count = self._processed_count = self._failed_count = 0
        self._start_time, self._last_receive_time = time.monotonic(), float("-inf")
        self.last_detections: Detections | None = None  # None after a failure
        self._latencies_seconds: deque[float] = deque(maxlen=50)
        self._samples = deque([_CounterSample(self._start_time, 0, 0, 0)])
        self._timeout_cause, self._diagnosis_time = "", float("-inf")

    def record_arrival(self, *, replaced_queued_frame: bool) -> None:
        """Count a received frame, and also a dropped frame if `replaced_queued_frame`."""
        self._last_receive_time = time.monotonic()
        self._received_count += 1
        self._dropped_count += replaced_queued_frame

    def record_result(self, detections: Detections, latency_seconds: float) -> None:
        """Count a processed frame. `latency_seconds` is the time from its stamp to its publication."""
        self.last_detections = detections
        self._latencies_seconds.append(latency_seconds)
        self._processed_count += 1

    def record_failure(self, error: Exception) -> None:
        """Count a frame whose processing raised `error`."""
        self.last_failure, self.last_detections = FrameFailure(time.monotonic(), error), None
        self._failed_count += 1

    def sample_counters(self, lost_count: int) -> None:
        """Advance the sliding window. `lost_count` is the cumulative number of frames lost in transport."""
        now = time.monotonic()
        self._samples.append(_CounterSample(now, self._received_count, self._processed_count, lost_count))
        while now - self._samples[1].seconds > _WINDOW_SECONDS:
            self._samples.popleft()

    def has_timed_out(self, timeout_seconds: float) -> bool:
        """Return whether no frame arrived in the last `timeout_seconds`."""
        return time.monotonic() - self._last_receive_time > timeout_seconds

    def get_status(
        self,
        timeout_seconds: float,
        diagnose_timeout: Callable[[], str],
        get_loss_hint: Callable[[], str],
        output_warnings: Sequence[str] = (),
    ) -> HealthStatus:
        """Return the most severe status that applies to the camera.

        Args:
            timeout_seconds: The time without a frame after which the status is ERROR.
            diagnose_timeout: Returns the probable cause of a timeout. Called at most once a second.
            get_loss_hint: Returns the fix for lost frames. Called only if the loss exceeds the threshold.
            output_warnings: Why expected outputs are withheld.
        """
        failure, detections, window = self.last_failure, self.last_detections, self._compute_window_delta()
        has_timed_out = self.has_timed_out(timeout_seconds)
        if failure and (failure.is_recent or (detections is None and not has_timed_out)):
            return HealthStatus(Severity.ERROR, f"frame skipped: {describe_exception(failure.error)}")
        is_discovery_over = time.monotonic() - self._start_time > _DISCOVERY_TIMEOUT_SECONDS
        if has_timed_out and (self._received_count or is_discovery_over):
            if time.monotonic() - self._diagnosis_time >= _DIAGNOSIS_PERIOD_SECONDS:
                self._timeout_cause, self._diagnosis_time = diagnose_timeout(), time.monotonic()
            return HealthStatus(Severity.ERROR, f"no frames: {self._timeout_cause}")
        if detections is None:
            return HealthStatus(Severity.WARN, "waiting for the first frame")
        warnings = []
        if detections.condition in _CONDITION_WARNINGS:
            warnings.append(_CONDITION_WARNINGS[detections.condition])
        if window.lost_count > max(2, _LOSS_RATIO_THRESHOLD * (window.lost_count + window.received_count)):
            warnings.append(f"frames are lost before they reach the node. {get_loss_hint()}")
        warnings += output_warnings
        if warnings:
            return HealthStatus(Severity.WARN, "; ".join(warnings))
        return HealthStatus(Severity.OK, "ok")

    def get_metrics(self, *, is_unavailable: bool) -> dict[str, object]:
        """Return the diagnostic values by key. The visibility is 0 if `is_unavailable` or after a failure."""
        window, detections = self._compute_window_delta(), self.last_detections
        latencies_seconds = self._latencies_seconds.copy() or [float("nan")]
        return {
            "input_rate_hz": round(window.received_count / window.seconds, 1),
            "output_rate_hz": round(window.processed_count / window.seconds, 1),
            "frames_received": self._received_count,
            "frames_dropped": self._dropped_count,
            "frames_failed": self._failed_count,
            "frames_lost": self._samples[-1].lost_count,
            "latency_ms": round(statistics.median(latencies_seconds) * 1000, 1),
            "latency_max_ms": round(max(latencies_seconds) * 1000, 1),
            "visibility": 0.0 if is_unavailable or detections is None else round(detections.visibility, 3),
            "dehazing": detections is not None and detections.dehazed,
        }

    def _compute_window_delta(self) -> _CounterSample:
        """Return the difference between the newest and the oldest sample of the sliding window."""
        oldest_sample, newest_sample = self._samples[0], self._samples[-1]
        return _CounterSample(
            newest_sample.seconds - oldest_sample.seconds,
            newest_sample.received_count - oldest_sample.received_count,
            newest_sample.processed_count - oldest_sample.processed_count,
            newest_sample.lost_count - oldest_sample.lost_count,
        )
