"""Per-camera state over a shared `Pipeline`: tracks, calibration and frozen-frame detection."""

from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from dyolo_ros.choices import DEFAULT_CORRIDOR_HALF_WIDTH
from dyolo_ros.errors import BlankFrameError
from dyolo_ros.imaging.image_decoder import DecodedImage
from dyolo_ros.imaging.mask import CameraMask
from dyolo_ros.perception.calibration import Calibration, Mount
from dyolo_ros.perception.calibration.mount import compute_level_down, compute_upright_rotation
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.inference_task import InferenceTask
from dyolo_ros.perception.motion.collision import validate_corridor_half_width
from dyolo_ros.perception.object_estimator import FrameGeometry, ObjectEstimator
from dyolo_ros.perception.pipeline import Pipeline
from dyolo_ros.perception.tracking.tracker import MIN_TRACKING_SCORE
from dyolo_ros.perception.visibility.estimation import Condition
from dyolo_ros.perception.visibility.freshness import FreshnessMonitor


class PreparedFrame(NamedTuple):
    """A preprocessed frame, with a snapshot of the stream's settings at that time."""

    task: InferenceTask
    stamp: float
    tracking: bool
    geometry: FrameGeometry
    age_seconds: float


class Stream:
    """Processes one camera's frames in order, on one thread at a time.

    Any thread may set `tracking`, `calibration`, `mount` and `rotation`, which take effect at the next
    frame. No lock guards them: each is a single assignment, which the GIL makes atomic.

    Args:
        pipeline: The pipeline, which other streams may share.
        tracking: Whether to assign track ids and report tracks.
        calibration: The camera's intrinsics, which enable ranging.
        mount: The camera's pose above the road.
        rotation: Degrees clockwise that make the frames upright. None takes the roll of `mount`.
        mask: An image, as a file or an array, whose black pixels are ignored.
        corridor_half_width: Metres on each side of the camera's axis that count for the time to collision.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        *,
        tracking: bool = True,
        calibration: Calibration | None = None,
        mount: Mount | None = None,
        rotation: int | None = None,
        mask: CameraMask | str | Path | NDArray[Any] | None = None,
        corridor_half_width: float = DEFAULT_CORRIDOR_HALF_WIDTH,
    ) -> None:
        self.corridor_half_width = validate_corridor_half_width(corridor_half_width)
        self.pipeline = pipeline
        self.tracking = tracking
        self.calibration = calibration
        self.mount = mount
        self.rotation = rotation
        self.mask = mask if mask is None or isinstance(mask, CameraMask) else CameraMask(mask)
        self._object_estimator = ObjectEstimator(pipeline.class_names)
        self._was_dehazing, self._previous_condition = False, Condition.CLEAR
        self._freshness_monitor = FreshnessMonitor()

    def __call__(
        self, frame: NDArray[Any] | DecodedImage, stamp: float, *, age_seconds: float = 0.0
    ) -> Detections:
        """Process `frame`, captured at `stamp` seconds and received `age_seconds` later.

        Returns:
            The same boxes as the `Pipeline` alone, with `track_ids` and `tracks` if `tracking` is enabled,
            `positions` and `covariances` if `calibration` is set, and `time_to_collision` with both.

        Raises:
            FrameError: `frame` is invalid, or blank (`BlankFrameError`).
            BackendError: Inference failed.
        """
        return self.process_prepared_frame(self.prepare(frame, stamp, age_seconds=age_seconds))

    def process_prepared_frame(
        self, prepared_frame: PreparedFrame, *, keep_raw_output: bool = False
    ) -> Detections:
        """Run `Pipeline.detect`, with `keep_raw_output`, on `prepared_frame` alone, and then `finish`."""
        self.pipeline.detect([prepared_frame.task], keep_raw_output=keep_raw_output)
        return self.finish(prepared_frame)

    def prepare(
        self, frame: NDArray[Any] | DecodedImage, stamp: float, *, age_seconds: float = 0.0
    ) -> PreparedFrame:
        """Preprocess `frame`, with the arguments of `__call__`. Raise `FrameError` if it is invalid.

        Pass the result's `task` to `Pipeline.detect`, which can batch the tasks of several streams, and
        then pass the result to `finish`.
        """
        tracking, mount, rotation = self.tracking, self.mount, self.rotation
        if rotation is None:
            rotation = compute_upright_rotation(mount.down) if mount else 0
        task = self.pipeline.prepare(
            frame,
            candidate_score=MIN_TRACKING_SCORE if tracking else 1.0,
            was_dehazing=self._was_dehazing,
            previous_condition=self._previous_condition,
            rotation=rotation,
            mask=self.mask,
        )
        down = mount.roll_to_rotation(task.rotation).down if mount else compute_level_down(task.rotation)
        camera_height = mount.height if mount else None
        geometry = FrameGeometry(task.decoded_image.source_size, self.calibration, camera_height, down)
        return PreparedFrame(task, stamp, tracking, geometry, age_seconds)

    def finish(self, prepared_frame: PreparedFrame) -> Detections:
        """Apply tracking and ranging to `prepared_frame`, after `Pipeline.detect` has run its task."""
        task, stamp, tracking, geometry, age_seconds = prepared_frame
        detections = task.result()
        if detections.condition is Condition.BLANK:
            raise BlankFrameError(f"the frame is blank: {detections.blank_cause}")
        self._was_dehazing, self._previous_condition = detections.dehazed, detections.condition

        detections = self._freshness_monitor.check_frame(task.resized_image, age_seconds, detections)
        return self._object_estimator(
            detections,
            task.thresholds.reported,
            geometry,
            stamp,
            tracking=tracking,
            corridor_half_width=self.corridor_half_width,
        )
