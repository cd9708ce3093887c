"""The pixel values that an export expects, and their conversion from BGR inside the graph."""

from typing import NamedTuple

import numpy as np
from onnx import TensorProto, helper

from dyolo_ros.backends.onnx_editing import OnnxGraphBuilder, prepend_nodes
from dyolo_ros.errors import ModelError
from dyolo_ros.model_files.exports.export import Export


class PixelFormat(NamedTuple):
    """A channel's value is (pixel / 255 * max_value - mean) / std."""

    is_rgb: bool
    max_value: float
    means: tuple[float, ...] = (0, 0, 0)
    stds: tuple[float, ...] = (1, 1, 1)


RGB_0_1 = PixelFormat(is_rgb=True, max_value=1)
BGR_0_255 = PixelFormat(is_rgb=False, max_value=255)
RGB_IMAGENET = RGB_0_1._replace(means=(0.485, 0.456, 0.406), stds=(0.229, 0.224, 0.225))

_METADATA_KEY = "pixel_format"
_FORMATS_BY_NAME = {
    "rgb-0-1": RGB_0_1,
    "rgb-0-255": RGB_0_1._replace(max_value=255),
    "bgr-0-1": BGR_0_255._replace(max_value=1),
    "bgr-0-255": BGR_0_255,
    "rgb-imagenet": RGB_IMAGENET,
}
# Normalisation keeps a network's activations of the order of 1, and a wrong range scales them by 255.
_MIN_RESPONSE, _MAX_RESPONSE = 0.04, 80.0
_PROBED_CONVOLUTION_COUNT = 6  # reaches past a dehazer, whose activations are small


def select_pixel_format(export: Export, default_format: PixelFormat) -> PixelFormat:
    """Return the format that the metadata of `export` states, or else `default_format` of its family.

    Raises:
        ModelError: The stated format is unknown, or the first layers respond as if to another range.
    """
    choices = ", ".join(_FORMATS_BY_NAME)
    if (name := export.properties.get(_METADATA_KEY)) is not None:
        if name not in _FORMATS_BY_NAME:
            raise ModelError(f"the metadata key {_METADATA_KEY!r} must be one of {choices}, got {name!r}")
        return _FORMATS_BY_NAME[name]
    if not _has_plausible_response(export, default_format):
        raise ModelError(
            f"its first layers show that it does not take pixels from 0 to {default_format.max_value:g}, as "
            f"its family does: set its metadata key {_METADATA_KEY!r} to one of {choices} "
            "(see docs/other-detectors.md)"
        )
    return default_format


def _has_plausible_response(export: Export, pixel_format: PixelFormat) -> bool:
    """Return whether mirroring the sample image changes the first activations by a usual amount.

    Unlike detections, this does not depend on which classes the model was trained for.
    """
    nodes = export.model.graph.node
    normalised_names = {
        node.input[0]: node.output[0] for node in nodes if node.op_type == "BatchNormalization"
    }
    convolution_names = [node.output[0] for node in nodes if node.op_type == "Conv"]
    image = export.make_sample_input() * pixel_format.max_value / np.float32(np.mean(pixel_format.stds))
    for name in convolution_names[:_PROBED_CONVOLUTION_COUNT]:
        activations = export.compute_tensor(normalised_names.get(name, name), image, image[..., ::-1])
        response = np.sqrt(np.mean(np.square(np.subtract(*activations), dtype=np.float64)))
        if response >= _MIN_RESPONSE:
            return bool(response <= _MAX_RESPONSE) or pixel_format.max_value == 1
    return not convolution_names or pixel_format.max_value == 255


def prepend_pixel_conversion(export: Export, pixel_format: PixelFormat, *, has_float_input: bool) -> None:
    """Make the graph of `export` accept BGR images, which it converts to `pixel_format`.

    The images are uint8, or with `has_float_input` float32 from 0 to 1.
    """
    graph, builder = export.model.graph, OnnxGraphBuilder("dyolo/input")
    original_input = graph.input[0]
    input_type, max_input_value = (TensorProto.FLOAT, 1) if has_float_input else (TensorProto.UINT8, 255)
    image = helper.make_tensor_value_info("dyolo/image", input_type, [1, *export.input_size, 3])
    pixels = builder.add_node("Cast", image.name, to=TensorProto.FLOAT)
    pixels = builder.add_node("Transpose", pixels, perm=[0, 3, 1, 2])
    if pixel_format.is_rgb:
        pixels = builder.add_node("Gather", pixels, [2, 1, 0], axis=1)
    means, stds = np.array([pixel_format.means, pixel_format.stds], np.float32).reshape(2, 1, 3, 1, 1)
    pixels = builder.add_node("Mul", pixels, np.float32(pixel_format.max_value / max_input_value) / stds)
    if means.any():
        pixels = builder.add_node("Sub", pixels, means / stds)
    builder.add_node("Cast", pixels, to=original_input.type.tensor_type.elem_type, output=original_input.name)
    prepend_nodes(graph, builder, image)
