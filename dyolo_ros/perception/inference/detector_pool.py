"""A model's detectors for several input sizes, and the choice of a size for each frame."""

import logging
import shlex
import threading
from concurrent.futures import Future, ThreadPoolExecutor

from dyolo_ros.choices import Backend
from dyolo_ros.errors import DyoloError
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.letterbox import select_target_size
from dyolo_ros.model_files.loader import Model, list_shipped_models
from dyolo_ros.perception.inference.detector import Detector, load_cached_detector, open_detector

logger = logging.getLogger(__name__)


class DetectorPool:
    """Has one `Detector` for each input size in use. `select_detector` is thread-safe.

    The constructor compiles the first size. On TensorRT it also loads the other sizes' cached engines, and
    nothing is built later. OpenVINO compiles another size on a background thread, when a frame needs it.

    Args:
        model: The detector's model.
        backend: The requested backend.
        camera_count: The number of cameras, which sets the batch sizes.
        input_sizes: The sizes to choose from.
        wait_for_compilation: Whether a frame waits for OpenVINO. If not, it runs at a size that is ready.
    """

    def __init__(
        self,
        model: Model,
        backend: Backend,
        camera_count: int,
        input_sizes: tuple[ImageSize, ...],
        *,
        wait_for_compilation: bool,
    ) -> None:
        self._model, self._backend, self._camera_count = model, backend, camera_count
        self._input_sizes, self._wait_for_compilation = input_sizes, wait_for_compilation
        self.primary = open_detector(model, backend, camera_count, input_sizes[0])
        self._detectors = {input_sizes[0]: self.primary}  # replaced, never modified, while frames run
        self._is_tensorrt = self.primary.runner.backend == Backend.TENSORRT
        self._requests: dict[ImageSize, Future[None]] = {}
        self._request_lock = threading.Lock()
        self._executor = ThreadPoolExecutor(max_workers=1, thread_name_prefix="compile")
        precision = self.primary.runner.precision
        for size in input_sizes[1:] if self._is_tensorrt else ():
            if detector := load_cached_detector(model, backend, camera_count, size, precision):
                self._detectors[size] = detector

    def select_detector(self, frame_size: ImageSize) -> Detector:
        """Return the available detector that keeps the highest resolution of an upright `frame_size`."""
        best_size = select_target_size(frame_size, self._input_sizes)
        if best_size not in self._detectors:
            with self._request_lock:
                if best_size not in self._requests:
                    request = self._log_missing_engine if self._is_tensorrt else self._compile_detector
                    self._requests[best_size] = self._executor.submit(request, best_size, frame_size)
            if self._wait_for_compilation:
                self._requests[best_size].result()
        detectors = self._detectors
        return detectors.get(best_size) or detectors[select_target_size(frame_size, tuple(detectors))]

    def close(self) -> None:
        self._input_sizes = (self.primary.input_size,)  # so that a later frame gets the closed runner's error
        self._executor.shutdown(cancel_futures=True)
        for detector in self._detectors.values():
            detector.close()

    def _compile_detector(self, input_size: ImageSize, frame_size: ImageSize) -> None:
        logger.info("Adding the input size %s for frames of %s", input_size, frame_size)
        try:
            detector = open_detector(self._model, self._backend, self._camera_count, input_size)
        except DyoloError as error:
            logger.warning("Cannot compile the input size %s, so it is not used: %s", input_size, str(error))
        else:
            self._detectors = {**self._detectors, input_size: detector}

    def _log_missing_engine(self, input_size: ImageSize, frame_size: ImageSize) -> None:
        model = self._model
        name_or_path = model.name if model.path in list_shipped_models().values() else str(model.path)
        backend = Backend.TENSORRT_INT8 if self._backend is Backend.TENSORRT_INT8 else Backend.TENSORRT
        logger.warning(
            "Frames of %s would keep more resolution at the input size %s, which has no engine. To use it "
            "from the next start, run: "
            "dyolo build-engine --model %s --backend %s --cameras %d --input-size %s",
            *(
                frame_size,
                input_size,
                shlex.quote(name_or_path),
                backend.value,
                self._camera_count,
                input_size,
            ),
        )
