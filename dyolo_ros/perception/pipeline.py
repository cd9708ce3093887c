"""The stateless detection pipeline: resizing, visibility estimation, dehazing, inference and NMS."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from dyolo_ros.choices import Backend
from dyolo_ros.errors import BackendError, InputError
from dyolo_ros.imaging.image import Image
from dyolo_ros.imaging.image_decoder import DecodedImage
from dyolo_ros.imaging.letterbox import FULL_RESOLUTION
from dyolo_ros.imaging.mask import CameraMask
from dyolo_ros.imaging.rotation import normalise_rotation, rotate_image, rotate_size
from dyolo_ros.model_files.input_sizes import parse_input_size
from dyolo_ros.model_files.loader import load_model
from dyolo_ros.perception.detection_settings import DetectionSettings
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.inference.dehazer import Dehazer
from dyolo_ros.perception.inference.detector import resize_without_rounding
from dyolo_ros.perception.inference.detector_pool import DetectorPool
from dyolo_ros.perception.inference_task import InferenceTask, StageTimer
from dyolo_ros.perception.task_batches import run_batch, split_into_batches
from dyolo_ros.perception.visibility.estimation import Condition, estimate_visibility


class Pipeline(DetectionSettings):
    """Detects road users in a frame. It is thread-safe, and keeps no state between frames.

    `min_score`, `class_min_scores`, `dehaze` and `classes` may be set between frames. Call `close`, or use
    a `with` block, to release the GPU.

    Args:
        model: The name of a shipped detector, or the path of an ONNX file.
        dehaze: "auto", "always" or "never".
        backend: A value of `Backend`.
        min_score: The score threshold. None selects the model's default.
        class_min_scores: Thresholds by class that replace `min_score`, as a mapping or "bus=0.2,car=0.4".
        classes: The classes to report. Empty means all.
        class_names: The model's class names, if its file does not contain them.
        cameras: The camera count. Above 1, the backend also prepares batches of up to `batch_size` frames.
        input_size: The network's input size, as "WIDTHxHEIGHT" or (height, width). By default, each frame
            uses the one of `input_sizes` that keeps its highest resolution.
        wait_for_compilation: If False, a frame whose input size OpenVINO is still compiling uses another.
    """

    def __init__(
        self,
        model: str | Path = "default",
        *,
        dehaze: str = "auto",
        backend: str = "auto",
        min_score: float | None = None,
        class_min_scores: Mapping[str, float] | Sequence[str] | str = (),
        classes: Sequence[str] = (),
        class_names: Sequence[str] = (),
        cameras: int = 1,
        input_size: str | tuple[int, int] | None = None,
        wait_for_compilation: bool = True,
    ) -> None:
        requested_backend = Backend.parse(backend)
        if cameras < 1:
            raise InputError(f"cameras must be at least 1, got {cameras}")
        requested_size = parse_input_size(input_size) if input_size else None
        self.model = load_model(model, kind="detector", class_names=class_names, input_size=requested_size)
        self.input_sizes = (requested_size,) if requested_size else self.model.input_sizes
        self.decode_sizes = self.input_sizes if self.model.allows_downscaled_decoding else FULL_RESOLUTION
        self.input_size = self.input_sizes[0]
        super().__init__(
            self.model.metadata,
            min_score=min_score,
            class_min_scores=class_min_scores,
            classes=classes,
            dehaze=dehaze,
        )
        self._detectors = DetectorPool(
            self.model,
            requested_backend,
            cameras,
            self.input_sizes,
            wait_for_compilation=wait_for_compilation,
        )
        self.runner, self.batch_size = self._detectors.primary.runner, self._detectors.primary.batch_size
        self._dehazer: Dehazer | None = None
        self._lock = threading.RLock()
        if self.runner.backend == Backend.TENSORRT or self._should_dehaze(0.0, was_dehazing=False):
            self._open_dehazer()  # eagerly: building an engine while driving would block every camera

    def __call__(
        self,
        frame: NDArray[Any] | DecodedImage,
        *,
        min_score: float | None = None,
        rotation: int = 0,
        mask: CameraMask | None = None,
    ) -> Detections:
        """Detect objects in a BGR `frame` of any size. Raise `FrameError` or `BackendError` on failure."""
        task = self.prepare(frame, min_score=min_score, rotation=rotation, mask=mask)
        self.detect([task])
        return task.result()

    def prepare(
        self,
        frame: NDArray[Any] | DecodedImage,
        *,
        min_score: float | None = None,
        candidate_score: float = 1.0,
        was_dehazing: bool = False,
        previous_condition: Condition = Condition.CLEAR,
        rotation: int = 0,
        mask: CameraMask | None = None,
    ) -> InferenceTask:
        """Preprocess `frame` for `detect`. Raise `FrameError` if it is invalid, or dehazing's `BackendError`.

        Args:
            frame: A BGR image of any size.
            min_score: Overrides the pipeline's thresholds, for every class.
            candidate_score: Boxes from this score up to their threshold follow the others, for a tracker.
            was_dehazing: Whether the camera's previous frame was dehazed, for hysteresis.
            previous_condition: The condition of the camera's previous frame, for hysteresis.
            rotation: Degrees clockwise that make `frame` upright. Boxes stay in the pixels of `frame`.
            mask: The pixels of `frame` to ignore.
        """
        decoded_image = DecodedImage.from_frame(frame)
        rotation = normalise_rotation(rotation)
        upright_size = rotate_size(decoded_image.source_size, rotation)
        detector = self._detectors.select_detector(upright_size)
        stage_timer = StageTimer()
        fitted_size = rotate_size(detector.compute_resized_size(upright_size), -rotation)
        resized_image = rotate_image(detector.resize_image(decoded_image.image, fitted_size), rotation)
        resized_mask, unrounded_image = None, None
        if mask:
            mask.validate_frame_size(decoded_image.source_size)
            resized_mask = mask.get_resized(fitted_size, rotation)
        elif detector.conventions.has_float_input:
            unrounded_image = resize_without_rounding(decoded_image.image, fitted_size, rotation)
        stage_timer.record_stage("resize")

        estimate = estimate_visibility(
            resized_image,
            mask=resized_mask.valid_pixels if resized_mask else None,
            rotation=rotation,
            previous_condition=previous_condition,
        )
        stage_timer.record_stage("visibility")
        should_dehaze = self._should_dehaze(estimate.visibility, was_dehazing=was_dehazing)
        if should_dehaze:
            resized_image = self.dehaze_image(resized_image)
            stage_timer.record_stage("dehaze")
        return InferenceTask(
            detector=detector,
            decoded_image=decoded_image,
            resized_image=resized_mask.fill_ignored_pixels(resized_image) if resized_mask else resized_image,
            rotation=rotation,
            resized_mask=resized_mask,
            thresholds=self._get_thresholds(min_score, candidate_score),
            visibility_estimate=estimate,
            dehazed=should_dehaze,
            stage_timer=stage_timer,
            unrounded_image=None if should_dehaze else unrounded_image,
        )

    def detect(self, tasks: Sequence[InferenceTask], *, keep_raw_output: bool = False) -> None:
        """Run `tasks` in batches of one input size each, and store the detections or the exception in each.

        `keep_raw_output` also copies the network output to each task, for `extract_detections`.
        """
        for batch in split_into_batches(tasks):
            with self._lock:
                run_batch(batch, self.model, keep_raw_output=keep_raw_output)

    def extract_detections(self, task: InferenceTask, min_score: float) -> Detections:
        """Decode the raw output of `task` again at `min_score`, without blocking other threads."""
        if task.raw_output is None:
            raise BackendError("the task has no raw output: it failed, or ran without keep_raw_output=True")
        return task.decode_output(task.raw_output, self.class_names, self._get_thresholds(min_score))

    def dehaze_image(self, image: Image) -> Image:
        """Apply this model's dehazer to `image`, and return an image of the same size."""
        with self._lock:
            return self._open_dehazer()(image)

    def close(self) -> None:
        with self._lock:
            if self._dehazer:
                self._dehazer.close()
            self._detectors.close()

    def __enter__(self) -> "Pipeline":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open_dehazer(self) -> Dehazer:
        self._dehazer = self._dehazer or Dehazer(self.model.metadata.dehazer, backend=self.runner.backend)
        return self._dehazer
