"""Batched detector inference on a backend."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

from dyolo_ros.backends.int8_scales import Int8Scales
from dyolo_ros.backends.runner import Runner
from dyolo_ros.backends.selection import load_cached_engines, open_batch_runners, open_runner
from dyolo_ros.choices import Backend
from dyolo_ros.imaging.image import Image, ImageSize, materialise_bgr, resize_image
from dyolo_ros.imaging.letterbox import compute_fitted_size, copy_centred, copy_with_padding
from dyolo_ros.imaging.rotation import rotate_image
from dyolo_ros.model_files.conventions import Conventions, ResizeMode
from dyolo_ros.model_files.loader import Model


class Detector:
    """Runs up to `batch_size` frames per call, at one `input_size`. Not thread-safe."""

    def __init__(
        self, runners_by_batch_size: dict[int, Runner], input_size: ImageSize, conventions: Conventions
    ) -> None:
        self.conventions = conventions
        self._runners_by_batch_size, self.input_size = runners_by_batch_size, input_size
        self.runner, self.batch_size = runners_by_batch_size[1], max(runners_by_batch_size)
        input_type = np.float32 if conventions.has_float_input else np.uint8
        input_buffer: NDArray[Any] = np.zeros((self.batch_size, *input_size, 3), input_type)
        self._inputs_by_batch_size = {size: input_buffer[:size] for size in self._runners_by_batch_size}

    def __call__(self, resized_images: Sequence[NDArray[Any]]) -> NDArray[np.float32]:
        """Pad `resized_images`, from 0 to 255, and run them on the smallest sufficient batch size.

        Returns:
            One output per image, in that image's coordinates, in a buffer that is valid until the next call.
        """
        batch_size = min(size for size in self._runners_by_batch_size if size >= len(resized_images))
        input_batch = self._inputs_by_batch_size[batch_size]
        is_centred = self.conventions.resize_mode is ResizeMode.PAD_BOTH_SIDES
        offsets = list(map(copy_centred if is_centred else copy_with_padding, input_batch, resized_images))
        if self.conventions.has_float_input:
            input_batch[: len(resized_images)] /= 255
        outputs = self._runners_by_batch_size[batch_size](input_batch)[: len(resized_images)]
        if is_centred:
            outputs[:, :2] -= np.array(offsets, np.float32)[..., None]
        return outputs

    def compute_resized_size(self, frame_size: ImageSize) -> ImageSize:
        """Return the size to which an upright frame of `frame_size` is resized, before padding."""
        if self.conventions.resize_mode in (ResizeMode.PAD_BOTTOM_RIGHT, ResizeMode.PAD_BOTH_SIDES):
            return compute_fitted_size(frame_size, self.input_size)
        return self.input_size

    def resize_image(self, image: Image, size: ImageSize) -> Image:
        """Resize `image` to `size` with the filter that the model was trained with."""
        if self.conventions.resize_mode is ResizeMode.STRETCH_ANTIALIASED:
            pillow_image = PIL.Image.fromarray(materialise_bgr(image))
            return np.array(pillow_image.resize(size.to_opencv(), PIL.Image.BILINEAR))  # type: ignore[attr-defined]
        return resize_image(image, size)

    def close(self) -> None:
        for runner in self._runners_by_batch_size.values():
            runner.close()


def resize_without_rounding(image: Image, size: ImageSize, rotation: int) -> NDArray[Any]:
    """Return `image` in float32, resized to `size` and then rotated by `rotation`."""
    float_image: NDArray[Any] = materialise_bgr(image).astype(np.float32)
    return rotate_image(resize_image(float_image, size), rotation)


def open_detector(model: Model, backend: Backend, camera_count: int, input_size: ImageSize) -> Detector:
    """Load or compile `model` at `input_size`, for every batch size that `camera_count` needs."""
    graph, input_shape = model.stored_graph, model.get_input_shape(input_size)
    int8_scales = _read_int8_scales(model, backend)
    runner = open_runner(
        graph,
        backend,
        input_shape=input_shape,
        openvino_int8_graph=model.read_int8_graph(),
        int8_scales=int8_scales,
        openvino_fp32=not model.conventions.allows_bf16,
    )
    batch_runners = open_batch_runners(graph, runner, camera_count, int8_scales, input_shape)
    return Detector({1: runner, **batch_runners}, input_size, model.conventions)


def load_cached_detector(
    model: Model, backend: Backend, camera_count: int, input_size: ImageSize, precision: str
) -> Detector | None:
    """Return a detector of the cached TensorRT engines for `input_size`, or None if there are none."""
    input_shape, int8_scales = model.get_input_shape(input_size), _read_int8_scales(model, backend)
    runners = load_cached_engines(model.stored_graph, input_shape, precision, camera_count, int8_scales)
    return Detector(runners, input_size, model.conventions) if runners else None


def _read_int8_scales(model: Model, backend: Backend) -> Int8Scales | None:
    return model.read_int8_scales() if backend is Backend.TENSORRT_INT8 else None
