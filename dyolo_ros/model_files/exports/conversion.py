"""Recognition of an export's family, and its conversion to the input and output of `Model`."""

import math
from collections.abc import Sequence

import onnx
from onnx import TensorProto

from dyolo_ros.backends.onnx_editing import fold_weights, replace_graph_body
from dyolo_ros.errors import ModelError
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.model_files.conventions import Conventions
from dyolo_ros.model_files.exports.detection_lists import (
    convert_detection_list,
    convert_dfine,
    convert_rfdetr,
)
from dyolo_ros.model_files.exports.export import Export
from dyolo_ros.model_files.exports.grid_heads import convert_grid_head, find_head_before_selection
from dyolo_ros.model_files.exports.grid_layouts import OutputLayout, detect_layout
from dyolo_ros.model_files.exports.output_rows import ExportDescription
from dyolo_ros.model_files.exports.pixel_formats import prepend_pixel_conversion, select_pixel_format
from dyolo_ros.model_files.input_sizes import MAX_INPUT_DIMENSION
from dyolo_ros.model_files.metadata import Metadata
from dyolo_ros.model_files.onnx_file import describe_io_shapes, get_tensor_shape

# For a model with a dynamic input size.
_DEFAULT_INPUT_SIZE = ImageSize(height=384, width=640)
_DEFAULT_TRANSFORMER_INPUT_SIZE = ImageSize(height=640, width=640)

_DEFAULT_MIN_SCORE = 0.25
_EXPECTED_SHAPES = (
    "expected a float input [1, 3, height, width], and the output "
    + ", ".join(f"{layout.value} ({layout.name})" for layout in OutputLayout)
    + ", [1, detections, 6] (Ultralytics), dets and labels (RF-DETR), or labels, boxes and scores (D-FINE)"
)


def convert_export(
    model: onnx.ModelProto, class_names: Sequence[str], requested_size: ImageSize | None
) -> tuple[Metadata, Conventions]:
    """Add preprocessing and output decoding to `model` in place, and return its description.

    Args:
        model: A model that another tool exported.
        class_names: The class names. If empty, those stored in `model` are used, or else COCO's.
        requested_size: The input size to use if that of `model` is dynamic.

    Raises:
        ModelError: The model is not supported. The message gives the cause.
    """
    graph, properties = model.graph, {entry.key: entry.value for entry in model.metadata_props}
    parameter_count = sum(math.prod(weight.dims) for weight in graph.initializer)
    fold_weights(model)
    actual_shapes = f"the model has {describe_io_shapes(model)}"
    if properties.get("task", "detect") in ("segment", "pose", "obb", "classify"):
        raise ModelError(f"expected the task 'detect', got {properties['task']!r}")
    # YOLOv5 may also export the raw, five-dimensional output of each pyramid level.
    output_names = [tensor.name for tensor in graph.output if len(get_tensor_shape(tensor)) != 5]
    is_dfine = len(graph.input) == 2 and sorted(output_names) == ["boxes", "labels", "scores"]
    is_rfdetr = set(output_names) >= {"dets", "labels"}
    has_known_tensors = is_dfine or (len(graph.input) == 1 and (is_rfdetr or len(output_names) == 1))
    if not has_known_tensors or not _is_image_tensor(graph.input[0]):
        raise ModelError(f"{actual_shapes}; {_EXPECTED_SHAPES}")
    # Deformable attention samples its features with GridSample.
    is_transformer = is_dfine or is_rfdetr or properties.get("head") == "RTDETRDecoder"
    is_transformer |= any(node.op_type == "GridSample" for node in graph.node)
    default_size = _DEFAULT_TRANSFORMER_INPUT_SIZE if is_transformer else _DEFAULT_INPUT_SIZE
    input_size = _set_static_input_shape(graph.input[0], requested_size or default_size)
    export = Export(model, input_size, properties, tuple(class_names))

    if is_dfine or is_rfdetr:
        description = convert_dfine(export) if is_dfine else convert_rfdetr(export)
    else:
        description = _convert_single_output(export, output_names[0], actual_shapes, is_transformer)
    pixel_format = select_pixel_format(export, description.pixel_format)
    prepend_pixel_conversion(export, pixel_format, has_float_input=description.conventions.has_float_input)
    replace_graph_body(graph, list(graph.node), graph.initializer)
    arguments = (export.is_from_ultralytics and export.parse_property("args")) or {}
    metadata = Metadata(
        kind="detector",
        input_size=input_size,
        parameters=parameter_count,
        class_names=description.class_names,
        min_score=(arguments.get("nms") and arguments.get("conf")) or _DEFAULT_MIN_SCORE,
    )
    return metadata, description.conventions


def _convert_single_output(
    export: Export, output_name: str, actual_shapes: str, is_transformer: bool
) -> ExportDescription:
    selection = None
    if export.is_from_ultralytics and not is_transformer:
        output_name, selection = find_head_before_selection(export, output_name) or (output_name, None)
    (output,) = export.compute_tensor(output_name)
    if match := detect_layout(output.shape, export.input_size):
        return convert_grid_head(export, output_name, output, match, selection)
    is_list = output.ndim == 3 and output.shape[0] == 1 and output.shape[2] > 4
    if is_list and (
        result := convert_detection_list(export, output_name, output, is_transformer=is_transformer)
    ):
        return result
    raise ModelError(
        f"{actual_shapes}, and outputs {list(output.shape)} at {export.input_size}, "
        f"with values of no known layout; {_EXPECTED_SHAPES}"
    )


def _is_image_tensor(tensor: onnx.ValueInfoProto) -> bool:
    shape = get_tensor_shape(tensor)
    is_float = tensor.type.tensor_type.elem_type in (TensorProto.FLOAT, TensorProto.FLOAT16)
    return is_float and len(shape) == 4 and shape[:2] in ([1, 3], [None, 3])


def _set_static_input_shape(tensor: onnx.ValueInfoProto, default_size: ImageSize) -> ImageSize:
    """Replace the dynamic dimensions of `tensor` with `default_size`, and return the input size."""
    height, width = get_tensor_shape(tensor)[2:]
    input_size = ImageSize(height or default_size.height, width or default_size.width)
    if max(input_size) > MAX_INPUT_DIMENSION:
        raise ModelError(
            f"the input size {input_size} is above the limit of {MAX_INPUT_DIMENSION} pixels per dimension"
        )
    for dim, length in zip(tensor.type.tensor_type.shape.dim, (1, 3, *input_size), strict=True):
        dim.dim_value = length
    return input_size
