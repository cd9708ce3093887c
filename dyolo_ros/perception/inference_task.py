"""The state of one frame between preprocessing and its detections, with per-stage timing."""

from dataclasses import dataclass
from time import perf_counter

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.errors import BackendError
from dyolo_ros.imaging.image import Image, ImageSize
from dyolo_ros.imaging.image_decoder import DecodedImage
from dyolo_ros.imaging.letterbox import scale_boxes_to_source
from dyolo_ros.imaging.mask import ResizedMask
from dyolo_ros.imaging.rotation import rotate_boxes, rotate_size
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.inference.detector import Detector
from dyolo_ros.perception.inference.nms import filter_and_suppress_boxes
from dyolo_ros.perception.inference.thresholds import ScoreThresholds
from dyolo_ros.perception.visibility.estimation import VisibilityEstimate


class StageTimer:
    """Measures the durations of consecutive processing stages."""

    def __init__(self) -> None:
        self.seconds_by_stage: dict[str, float] = {}
        self._stage_start_time = perf_counter()

    def record_stage(self, stage_name: str) -> None:
        """Store the time since the previous call, or since construction, under `stage_name`."""
        now = perf_counter()
        self.seconds_by_stage[stage_name], self._stage_start_time = now - self._stage_start_time, now


@dataclass(kw_only=True, eq=False)
class InferenceTask:
    """A preprocessed frame. `Pipeline.prepare` creates it, and `Pipeline.detect` sets its `outcome`."""

    detector: Detector  # for the input size that `resized_image` fits
    decoded_image: DecodedImage
    resized_image: Image  # the network input, upright and masked, before padding
    rotation: int  # degrees clockwise from `decoded_image` to `resized_image`
    resized_mask: ResizedMask | None  # of `resized_image`
    thresholds: ScoreThresholds
    visibility_estimate: VisibilityEstimate
    dehazed: bool
    stage_timer: StageTimer
    unrounded_image: NDArray[np.float32] | None = None  # if set, the network input instead of `resized_image`
    outcome: Detections | Exception | None = None
    raw_output: NDArray[np.float32] | None = None  # set only by `Pipeline.detect(keep_raw_output=True)`

    @property
    def network_input(self) -> Image | NDArray[np.float32]:
        return self.resized_image if self.unrounded_image is None else self.unrounded_image

    def result(self) -> Detections:
        """Return the frame's detections, or raise the exception that occurred during inference."""
        if isinstance(self.outcome, Detections):
            return self.outcome
        raise self.outcome or BackendError("the task was never run: pass it to Pipeline.detect first")

    def decode_output(
        self,
        output: NDArray[np.float32],
        class_names: tuple[str, ...],
        thresholds: ScoreThresholds,
    ) -> Detections:
        """Convert the network `output` for this frame to detections in source pixels.

        Args:
            output: The raw network output. The result shares no memory with it.
            class_names: All of the model's classes.
            thresholds: The score thresholds of each class.
        """
        resized_size = ImageSize.from_image(self.resized_image)
        xyxy, scores, class_ids = filter_and_suppress_boxes(
            output, resized_size, class_names, thresholds, self.detector.conventions.suppression
        )
        if self.resized_mask:
            is_valid = self.resized_mask.find_valid_boxes(xyxy)
            xyxy, scores, class_ids = xyxy[is_valid], scores[is_valid], class_ids[is_valid]
        upright_size = rotate_size(self.decoded_image.source_size, self.rotation)
        upright_xyxy = scale_boxes_to_source(xyxy, self.resized_image, upright_size)
        return Detections(
            rotate_boxes(upright_xyxy, upright_size, -self.rotation),
            scores,
            class_ids,
            class_names,
            self.visibility_estimate.visibility,
            self.visibility_estimate.condition,
            self.dehazed,
            seconds=self.stage_timer.seconds_by_stage,
            blank_cause=self.visibility_estimate.blank_cause,
        )
