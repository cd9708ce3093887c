"""The watchdog timer, and /diagnostics with one status per camera and one for the backend."""

import logging
import time
from collections.abc import Mapping, Sequence
from typing import Protocol

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from dyolo_ros.errors import BackendError
from dyolo_ros.perception.pipeline import Pipeline
from dyolo_ros.ros.diagnostics.camera_health import CameraHealth
from dyolo_ros.ros.diagnostics.status import HealthStatus, Severity
from dyolo_ros.ros.parameters.schema import Settings

logger = logging.getLogger(__name__)

_CHECK_PERIOD_SECONDS = 0.1
_REPORT_PERIOD_SECONDS = 0.95  # rounds up to 1 s, because reports are published on checks
_STALL_TIMEOUT_SECONDS = 0.75


class MonitoredCamera(Protocol):
    """The interface of a camera that DiagnosticsPublisher uses. CameraHandler implements it."""

    name: str
    health: CameraHealth

    def update_status(self, timeout_seconds: float, *, is_stalled: bool) -> HealthStatus: ...

    def publish_zero_visibility(self) -> None: ...

    def get_metrics(self, *, is_unavailable: bool) -> dict[str, object]: ...


class MonitoredWorker(Protocol):
    """The interface of the inference worker that DiagnosticsPublisher uses."""

    @property
    def busy_seconds(self) -> float: ...


class DiagnosticsPublisher:
    """Checks the cameras and the backend at 10 Hz.

    Once a second, and immediately when a status changes, it runs the watchdog and publishes /diagnostics.
    The timer uses the steady clock, so it continues while simulated time is paused.
    """

    def __init__(
        self,
        node: Node,
        settings: Settings,
        pipeline: Pipeline,
        cameras: Sequence[MonitoredCamera],
        worker: MonitoredWorker,
    ) -> None:
        self._node, self._settings, self._pipeline = node, settings, pipeline
        self._cameras, self._worker = cameras, worker
        self._statuses: dict[str, HealthStatus] = {}
        self._last_report_time = float("-inf")
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._timer = node.create_timer(
            _CHECK_PERIOD_SECONDS, self._on_timer, clock=Clock(clock_type=ClockType.STEADY_TIME)
        )

    def close(self) -> None:
        self._node.destroy_timer(self._timer)
        self._node.destroy_publisher(self._publisher)

    def _on_timer(self) -> None:
        is_stalled = self._worker.busy_seconds > _STALL_TIMEOUT_SECONDS
        timeout_seconds = self._settings.camera_timeout
        has_changed = self._update_statuses(timeout_seconds, is_stalled=is_stalled)
        if has_changed or time.monotonic() - self._last_report_time > _REPORT_PERIOD_SECONDS:
            self._last_report_time = time.monotonic()
            unavailable_cameras = self._run_watchdog(timeout_seconds, is_stalled=is_stalled)
            self._publish_report(unavailable_cameras)

    def _update_statuses(self, timeout_seconds: float, *, is_stalled: bool) -> bool:
        """Recompute all statuses, log new warnings and errors, and return whether any status changed."""
        statuses = {
            camera.name: camera.update_status(timeout_seconds, is_stalled=is_stalled)
            for camera in self._cameras
        }
        statuses["backend"] = self._get_backend_status(is_stalled=is_stalled)
        previous_statuses, self._statuses = self._statuses, statuses
        for name, status in statuses.items():
            if status.severity is not Severity.OK and status != previous_statuses.get(name, status):
                logger.warning("%s: %s", name, status.message)
        return statuses != previous_statuses

    def _run_watchdog(self, timeout_seconds: float, *, is_stalled: bool) -> list[MonitoredCamera]:
        """Publish visibility 0 for each camera that has timed out, or for all cameras if `is_stalled`.

        This is a safety output: no frame is processed for these cameras, so nothing else publishes on
        their visibility topics.

        Returns:
            The cameras for which visibility 0 was published.
        """
        unavailable_cameras = [
            camera for camera in self._cameras if is_stalled or camera.health.has_timed_out(timeout_seconds)
        ]
        for camera in unavailable_cameras:
            camera.publish_zero_visibility()
        return unavailable_cameras

    def _get_backend_status(self, *, is_stalled: bool) -> HealthStatus:
        if is_stalled:
            return HealthStatus(
                Severity.ERROR, f"stalled: one frame has taken over {_STALL_TIMEOUT_SECONDS} s"
            )
        for failure in (camera.health.last_failure for camera in self._cameras):
            if failure and failure.is_recent and isinstance(failure.error, BackendError):
                return HealthStatus(Severity.ERROR, str(failure.error))
        return HealthStatus(Severity.OK, "ok")

    def _publish_report(self, unavailable_cameras: Sequence[MonitoredCamera]) -> None:
        runner = self._pipeline.runner
        backend_values = {
            "backend": runner.backend,
            "runtime": runner.runtime,
            "precision": runner.precision,
            "device": runner.device,
            "model": self._pipeline.model.name,
            "batch_size": self._pipeline.batch_size,
        }
        report = DiagnosticArray()
        report.header.stamp = self._node.get_clock().now().to_msg()
        for camera in self._cameras:
            metrics = camera.get_metrics(is_unavailable=camera in unavailable_cameras)
            report.status.append(self._build_status_message(camera.name, camera.name, metrics))
        report.status.append(self._build_status_message("backend", runner.device, backend_values))
        self._publisher.publish(report)

    def _build_status_message(
        self, name: str, hardware_id: str, values: Mapping[str, object]
    ) -> DiagnosticStatus:
        status = self._statuses[name]
        return DiagnosticStatus(
            name=f"{self._node.get_fully_qualified_name().lstrip('/')}: {name}",
            hardware_id=hardware_id,
            level=bytes([status.severity]),
            message=status.message,
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
