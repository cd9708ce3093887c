"""Conversion of exports that output a list of final detections: RT-DETR, RF-DETR, D-FINE, DEIM and others."""

import json
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from dyolo_ros.errors import ModelError
from dyolo_ros.model_files.class_names import COCO_CLASSES
from dyolo_ros.model_files.conventions import ClassGrouping, Conventions, ResizeMode, Suppression
from dyolo_ros.model_files.exports.export import Export
from dyolo_ros.model_files.exports.output_rows import ExportDescription, RowBuilder
from dyolo_ros.model_files.exports.pixel_formats import RGB_0_1, RGB_IMAGENET

_NO_SUPPRESSION = Suppression(iou_threshold=1.0, class_grouping=ClassGrouping.EACH_CLASS, max_detections=300)
_TRANSFORMER_CONVENTIONS = Conventions(
    resize_mode=ResizeMode.STRETCH, suppression=_NO_SUPPRESSION, allows_bf16=False
)
_MAX_NORMALISED_COORDINATE = 2
_MIN_PATCH_SIZE = 14
_UNUSED_COCO_IDS = (0, 12, 26, 29, 30, 45, 66, 68, 69, 71, 83)
_COCO_ID_COUNT = len(COCO_CLASSES) + len(_UNUSED_COCO_IDS)


def convert_detection_list(
    export: Export, output_name: str, sample_output: NDArray[np.float32], *, is_transformer: bool
) -> ExportDescription | None:
    """Convert an output of shape (1, detections, values), or return None if its values are not known.

    A YOLO gives corners in pixels, and RT-DETR gives centres and sizes as fractions. A score and a label
    follow, or a score for each class in older exports of RT-DETR.
    """
    values, builder = sample_output[0].T, RowBuilder()
    has_labels = len(values) == 6 and (values[5] % 1 == 0).all() and values[5].min() >= 0
    sample_scores = values[4:5] if has_labels else values[4:]
    is_normalised = np.abs(values[:4]).max() <= _MAX_NORMALISED_COORDINATE
    if is_transformer:
        is_supported = is_normalised
    else:
        boxes_in_use = values[:4, values[4] > 0]
        is_ordered = (boxes_in_use[2:] >= boxes_in_use[:2]).all(axis=0)
        is_supported = has_labels and (not is_ordered.size or (is_ordered.mean() > 0.9 and not is_normalised))
    if not (is_supported and ((sample_scores >= 0) & (sample_scores <= 1)).all()):
        return None

    class_names = export.resolve_class_names(None if has_labels else len(sample_scores))
    rows = builder.read_rows(output_name, transpose=True)
    scores = builder.select_rows(rows, 4, 4 + len(sample_scores))
    if has_labels:
        if values[5].max() >= len(class_names):
            raise ModelError(
                f"it outputs the label {values[5].max():g}, but has {len(class_names)} class names"
            )
        scores = builder.expand_labels(scores, builder.select_rows(rows, 5, 6), len(class_names))
    if is_transformer:
        boxes = builder.scale_to_pixels(rows, export.input_size)
        suppression = replace(_NO_SUPPRESSION, best_class_only=not has_labels)
        conventions = replace(_TRANSFORMER_CONVENTIONS, suppression=suppression)
    else:
        boxes = builder.convert_corners(rows)
        conventions = replace(_TRANSFORMER_CONVENTIONS, resize_mode=ResizeMode.PAD_BOTH_SIDES)
    builder.replace_output(export, boxes, scores, len(class_names), values.shape[1])
    return ExportDescription(class_names=class_names, pixel_format=RGB_0_1, conventions=conventions)


def convert_dfine(export: Export) -> ExportDescription:
    """Convert an export of D-FINE or DEIM, with the outputs `labels`, `boxes` (corners) and `scores`."""
    graph, builder = export.model.graph, RowBuilder()
    size_input = graph.input.pop()
    dtype = helper.tensor_dtype_to_np_dtype(size_input.type.tensor_type.elem_type)
    size = np.array([export.input_size.to_opencv()], dtype)
    graph.initializer.append(numpy_helper.from_array(size, size_input.name))

    sigmoid = export.find_upstream_node("scores", lambda node: node.op_type == "Sigmoid")
    class_names = export.resolve_class_names(export.compute_shape(sigmoid.output[0])[-1] if sigmoid else None)
    scores, labels = (
        builder.add_node("Reshape", builder.read_rows(name, transpose=False), [0, 1, -1])
        for name in ("scores", "labels")
    )
    builder.replace_output(
        export,
        builder.convert_corners(builder.read_rows("boxes", transpose=True)),
        builder.expand_labels(scores, labels, len(class_names)),
        len(class_names),
        export.compute_shape("scores")[1],
    )
    # Only the DEIMv2 models with a vision transformer as their backbone take normalised pixels.
    has_patch_embedding = any(
        attribute.name == "strides" and min(attribute.ints) >= _MIN_PATCH_SIZE
        for node in graph.node
        if node.op_type == "Conv"
        for attribute in node.attribute
    )
    return ExportDescription(
        class_names=class_names,
        pixel_format=RGB_IMAGENET if has_patch_embedding else RGB_0_1,
        conventions=replace(_TRANSFORMER_CONVENTIONS, resize_mode=ResizeMode.STRETCH_ANTIALIASED),
    )


def convert_rfdetr(export: Export) -> ExportDescription:
    """Convert an export of RF-DETR, with the outputs `dets` (centres and sizes) and `labels` (logits)."""
    box_shape, logit_shape = export.compute_shape("dets"), export.compute_shape("labels")
    if len(logit_shape) != 3 or box_shape != [*logit_shape[:2], 4]:
        raise ModelError(
            f"expected dets [1, queries, 4] and labels [1, queries, classes], "
            f"got {box_shape} and {logit_shape}"
        )
    _, query_count, logit_count = logit_shape
    names_by_id, pixel_format, builder = dict[int, str](), RGB_IMAGENET, RowBuilder()
    if json_text := export.properties.get("rfdetr_inference"):
        try:
            fields = json.loads(json_text)
            task = fields["task"]
            names_by_id = {int(class_id): name for class_id, name in fields["class_id_to_name"].items()}
            pixel_format = pixel_format._replace(means=tuple(fields["means"]), stds=tuple(fields["stds"]))
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise ModelError(f"the metadata key 'rfdetr_inference' is corrupt ({error!r})") from error
        if task not in ("detect", "segment"):
            raise ModelError(f"expected the task 'detect' or 'segment', got {task!r}")
    elif logit_count == _COCO_ID_COUNT and len(export.requested_class_names) != logit_count:
        coco_ids = (class_id for class_id in range(logit_count) if class_id not in _UNUSED_COCO_IDS)
        names_by_id = dict(zip(coco_ids, COCO_CLASSES, strict=True))
    class_ids = sorted(names_by_id.keys() & range(logit_count) or range(logit_count))
    stored_names = [names_by_id[class_id] for class_id in class_ids if class_id in names_by_id]
    class_names = export.resolve_class_names(len(class_ids), stored_names)

    logits = builder.add_node("Gather", builder.read_rows("labels", transpose=True), class_ids, axis=1)
    boxes = builder.scale_to_pixels(builder.read_rows("dets", transpose=True), export.input_size)
    builder.replace_output(export, boxes, builder.add_node("Sigmoid", logits), len(class_names), query_count)
    return ExportDescription(
        class_names=class_names,
        pixel_format=pixel_format,
        conventions=replace(_TRANSFORMER_CONVENTIONS, resize_mode=ResizeMode.STRETCH_UNROUNDED),
    )
