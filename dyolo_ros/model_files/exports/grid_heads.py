"""Conversion of the YOLO families, whose heads have a box for each cell of a feature pyramid."""

import re

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from dyolo_ros.errors import ModelError
from dyolo_ros.model_files.conventions import ClassGrouping, Conventions, ResizeMode, Suppression
from dyolo_ros.model_files.exports.export import Export
from dyolo_ros.model_files.exports.grid_layouts import OutputLayout, find_layout_mismatch, has_corner_boxes
from dyolo_ros.model_files.exports.output_rows import ExportDescription, RowBuilder
from dyolo_ros.model_files.exports.pixel_formats import BGR_0_255, RGB_0_1

_ULTRALYTICS_NMS = Suppression(
    iou_threshold=0.7, class_grouping=ClassGrouping.EACH_CLASS, best_class_only=True, max_detections=300
)


def find_head_before_selection(export: Export, output_name: str) -> tuple[str, Suppression] | None:
    """Return the tensor from which Ultralytics' TopK or NMS selects, and the same selection for the host.

    On the host, boxes below the export's threshold stay available, and the graph has static shapes
    and a fixed order of cells, which TensorRT's validation and batching require.
    """
    graph = export.model.graph
    sigmoid_names = {node.output[0] for node in graph.node if node.op_type == "Sigmoid"}

    def is_head(node: onnx.NodeProto) -> bool:
        return node.op_type == "Concat" and len(node.input) == 2 and node.input[1] in sigmoid_names

    nms = export.find_upstream_node(output_name, lambda node: node.op_type == "NonMaxSuppression")
    selection = nms or export.find_upstream_node(output_name, lambda node: node.op_type == "TopK")
    if not (selection and (head := export.find_upstream_node(selection.input[0], is_head))):
        return None
    weights = {weight.name: weight for weight in graph.initializer}
    arguments = export.parse_property("args") or {}
    is_agnostic = bool(arguments.get("agnostic_nms"))
    return head.output[0], Suppression(
        iou_threshold=numpy_helper.to_array(weights[nms.input[3]]).item() if nms else 1.0,
        class_grouping=ClassGrouping.ALL_CLASSES if is_agnostic else ClassGrouping.EACH_CLASS,
        best_class_only=is_agnostic or bool(nms),
        max_detections=arguments.get("max_det") or _ULTRALYTICS_NMS.max_detections,
    )


def convert_grid_head(
    export: Export,
    output_name: str,
    sample_output: NDArray[np.float32],
    match: tuple[OutputLayout, NDArray[np.float32]],
    selection: Suppression | None,
) -> ExportDescription:
    """Convert the tensor `output_name` to the output of `Model`.

    Args:
        export: The export to modify in place.
        output_name: The head's output.
        sample_output: Its value for the sample image.
        match: The result of `detect_layout` for `sample_output`.
        selection: The selection that `find_head_before_selection` moved to the host, if any.
    """
    (layout, cell_grid), builder = match, RowBuilder()
    has_objectness = layout is not OutputLayout.YOLOV8
    values = sample_output[0].T if has_objectness else sample_output[0]
    is_end_to_end = export.properties.get("end2end") == "True"
    has_corners = is_end_to_end or has_corner_boxes(values, cell_grid)
    if mismatch := find_layout_mismatch(values, layout, has_corners=has_corners):
        raise ModelError(f"its output has the shape {layout.value}, but {mismatch}")
    class_count = len(values) - 4 - has_objectness
    class_names = export.resolve_class_names(class_count)

    rows = builder.read_rows(output_name, transpose=has_objectness)
    if has_corners:
        boxes = builder.convert_corners(rows)
    elif layout is OutputLayout.YOLOX and values[0].max() < export.input_size.width / 2:
        boxes = _decode_cell_offsets(builder, rows, cell_grid)
    else:
        boxes = builder.select_rows(rows, 0, 4)
    scores = builder.select_rows(rows, len(values) - class_count, len(values))
    if has_objectness:
        scores = builder.add_node("Mul", builder.select_rows(rows, 4, 5), scores)
    builder.replace_output(export, boxes, scores, class_count, values.shape[1])
    conventions = Conventions()  # the plain heads of other YOLOs run like the shipped models
    if selection or is_end_to_end or re.search("YOLO26|YOLOv10", export.properties.get("description", "")):
        conventions = Conventions(
            resize_mode=ResizeMode.PAD_BOTH_SIDES, suppression=selection or _ULTRALYTICS_NMS
        )
    return ExportDescription(
        class_names=class_names,
        pixel_format=BGR_0_255 if layout is OutputLayout.YOLOX else RGB_0_1,
        conventions=conventions,
    )


def _decode_cell_offsets(builder: RowBuilder, rows: str, cell_grid: NDArray[np.float32]) -> str:
    """Decode the boxes of a YOLOX export that omits this step, and outputs offsets within each cell."""
    cell_positions, strides = cell_grid[None, :2], cell_grid[None, 2:]
    centres = builder.add_node("Add", builder.select_rows(rows, 0, 2), cell_positions)
    sizes = builder.add_node("Exp", builder.select_rows(rows, 2, 4))
    return builder.add_node("Mul", builder.add_node("Concat", centres, sizes, axis=1), strides)
