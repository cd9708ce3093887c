"""Exports that output final detections. Each graph boxes the red pixels, so it also tests the resizing."""

import json

import cv2
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from support.detectors import INPUT_SIZE, make_scene
from support.exports import CELL_COUNT, CLASS_NAMES_LITERAL, write_export

from dyolo_ros import Pipeline
from dyolo_ros.backends.onnx_editing import OnnxGraphBuilder
from dyolo_ros.errors import BackendError, ModelError
from dyolo_ros.imaging.mask import CameraMask
from dyolo_ros.model_files.loader import load_model

BOX = (100, 60, 180, 140)
FRAME = make_scene(width=320, height=160, box=BOX)  # wider than the input
ULTRALYTICS_METADATA = {"names": CLASS_NAMES_LITERAL, "stride": "32"}
TO_CORNERS = np.array([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]], np.float32)
INPUT_EXTENT = np.array(INPUT_SIZE.to_opencv() * 2, np.float32)
WHITE_MASK = CameraMask(np.ones(INPUT_SIZE, bool))
IMAGENET_RED = (1 - 0.485) / 0.229


class RedBoxGraph(OnnxGraphBuilder):
    """`box` is the centre and size, [1, 1, 4], of the pixels whose first channel is near `red_value`."""

    def __init__(self, red_value=1.0):
        super().__init__("n")
        add_node = self.add_node
        error = add_node(
            "Abs", add_node("Sub", add_node("Gather", "images", [0], axis=1), np.float32(red_value))
        )
        mask = add_node("Cast", add_node("Less", error, np.float32(0.45)), to=TensorProto.FLOAT)
        centres, extents = [], []
        for reduced_axis, length in ((2, INPUT_SIZE.width), (3, INPUT_SIZE.height)):
            projection = add_node("ReduceMax", mask, axes=[reduced_axis], keepdims=0)
            extents.append(add_node("ReduceSum", projection, [2]))
            moment = add_node(
                "ReduceSum", add_node("Mul", projection, np.arange(length, dtype="f4") + 0.5), [2]
            )
            centres.append(add_node("Div", moment, add_node("Max", extents[-1], np.float32(1))))
        self.box = add_node("Concat", *centres, *extents, axis=2)
        self.corners = add_node("MatMul", self.box, TO_CORNERS)
        self.normalised_box = add_node("Div", self.box, INPUT_EXTENT)

    def add_variable(self, values, **options):
        """Add `values` as a tensor that depends on the input."""
        zero = self.add_node("Mul", self.add_node("ReduceMean", "images", keepdims=0), np.float32(1e-30))
        return self.add_node("Add", zero, np.array(values, np.float32), **options)

    def write(self, path, output_names=None, extra_inputs=(), **metadata_props):
        inputs = [
            helper.make_tensor_value_info("images", TensorProto.FLOAT, ["N", 3, *INPUT_SIZE]),
            *extra_inputs,
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in output_names or self.nodes[-1].output]
        graph = helper.make_graph(self.nodes, "test", inputs, outputs)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        helper.set_model_props(model, metadata_props)
        onnx.save(model, path)
        return path


def write_end_to_end(path, **metadata_props):
    graph = RedBoxGraph()
    graph.add_node("Concat", graph.corners, np.float32([[[0.8, 1]]]), axis=2)
    return graph.write(path, **ULTRALYTICS_METADATA | metadata_props)


def write_rtdetr(path, values=(0.8, 1)):
    graph = RedBoxGraph()
    graph.add_node("Concat", graph.normalised_box, np.float32([[values]]), axis=2)
    return graph.write(path, head="RTDETRDecoder", **ULTRALYTICS_METADATA)


def write_older_rtdetr(path):
    return write_rtdetr(path, values=(0.4, 0.8))


def write_rfdetr(path, logits=(-9, 2, 1.386), has_metadata=True):
    graph = RedBoxGraph(IMAGENET_RED)
    graph.add_node("Identity", graph.normalised_box, output="dets")
    graph.add_variable([[logits]], output="labels")
    fields = {"task": "detect", "means": [0.485, 0.456, 0.406], "stds": [0.229, 0.224, 0.225]}
    json_text = json.dumps({**fields, "class_id_to_name": {0: "deer", 2: "tram"}})
    return graph.write(path, ["dets", "labels"], **({"rfdetr_inference": json_text} if has_metadata else {}))


def write_dfine(path, has_patch_embedding=False):
    graph = RedBoxGraph(IMAGENET_RED if has_patch_embedding else 1)
    logits = graph.add_variable([[[-9, np.log(4)]]])
    if has_patch_embedding:
        patches = graph.add_node("Conv", "images", np.full((1, 3, 16, 16), 0.01, "f4"), strides=[16, 16])
        zero = graph.add_node("Mul", graph.add_node("ReduceMean", patches, keepdims=0), np.float32(1e-20))
        logits = graph.add_node("Add", logits, zero)
    scores = graph.add_node("Flatten", graph.add_node("Sigmoid", logits))
    graph.nodes.append(
        helper.make_node("TopK", [scores, graph.add_node("Identity", [1])], ["scores", "labels"])
    )
    extent = graph.add_node("Cast", graph.add_node("Tile", "orig_target_sizes", [1, 2]), to=TensorProto.FLOAT)
    graph.add_node("Mul", graph.add_node("Div", graph.corners, INPUT_EXTENT), extent, output="boxes")
    size_input = helper.make_tensor_value_info("orig_target_sizes", TensorProto.INT64, ["N", 2])
    return graph.write(path, ["labels", "boxes", "scores"], [size_input], names=CLASS_NAMES_LITERAL)


def write_deimv2(path):
    return write_dfine(path, has_patch_embedding=True)


@pytest.mark.parametrize(
    ("write_family", "expected_resized_shape"),
    [
        (write_end_to_end, (80, 160)),
        *(
            (write, INPUT_SIZE)
            for write in (write_rtdetr, write_older_rtdetr, write_rfdetr, write_dfine, write_deimv2)
        ),
    ],
)
def test_each_family_gets_its_preprocessing_and_decoding(tmp_path, write_family, expected_resized_shape):
    pipeline = Pipeline(write_family(tmp_path / "m.onnx"))
    assert pipeline.prepare(FRAME).resized_image.shape[:2] == expected_resized_shape
    detections = pipeline(FRAME)
    assert detections.names == ["tram"]
    np.testing.assert_allclose(detections.scores, [0.8], atol=0.01)
    np.testing.assert_allclose(detections.xyxy, [BOX], atol=2)
    rotated_detections = pipeline(np.ascontiguousarray(np.rot90(FRAME)), rotation=90)
    np.testing.assert_allclose(rotated_detections.xyxy, [[60, 140, 140, 220]], atol=2)


def test_jpeg_is_decoded_at_full_resolution_for_a_stretching_model(dyolo, tmp_path):
    frame = np.zeros((192, 1280, 3), np.uint8)
    frame[50:52, 400:800] = 255  # too thin to survive decoding at an eighth of the size
    cv2.imwrite(str(tmp_path / "frame.jpg"), frame)
    model_path, json_path = write_rtdetr(tmp_path / "m.onnx"), tmp_path / "boxes.json"
    assert dyolo("detect", tmp_path / "frame.jpg", "--model", model_path, "--json", json_path).code == 0
    (detection,) = json.loads(json_path.read_text())
    np.testing.assert_allclose(detection["bbox"], [400, 50, 400, 2], atol=1)


def write_pixel_probe(path):
    """Write an RF-DETR whose logit is the mean grey level of its red channel, minus 100."""
    graph = RedBoxGraph()
    graph.add_variable([[[0.5, 0.5, 0.2, 0.2]]], output="dets")
    red = graph.add_node("Gather", "images", [0], axis=1)
    levels = graph.add_node("Add", graph.add_node("Mul", red, np.float32(0.229 * 255)), np.float32(23.675))
    graph.add_node("ReduceMean", levels, axes=[3], keepdims=0)
    graph.add_node("ReduceMean", graph.nodes[-1].output[0], axes=[2], output="labels")
    return graph.write(path, ["dets", "labels"])


@pytest.mark.parametrize(
    ("options", "expected_logit"), [({}, 0.25), ({"rotation": 180}, 0.25), ({"mask": WHITE_MASK}, 0)]
)
def test_rfdetr_gets_unrounded_pixels_unless_they_are_masked(tmp_path, options, expected_logit):
    frame = np.full((2 * INPUT_SIZE.height, 2 * INPUT_SIZE.width, 3), 100, np.uint8)
    frame[::2, ::2] = 101  # so each resized pixel is 100.25
    pipeline = Pipeline(write_pixel_probe(tmp_path / "m.onnx"), class_names=["car"])
    np.testing.assert_allclose(
        pipeline(frame, **options).scores, [1 / (1 + np.exp(-expected_logit))], atol=1e-3
    )


def test_rfdetr_without_metadata_uses_the_sparse_coco_ids(tmp_path):
    logits = np.where(np.isin(np.arange(91), [0, 12, 13]), 2, -9)
    assert Pipeline(write_rfdetr(tmp_path / "m.onnx", logits, has_metadata=False))(FRAME).names == [
        "stop sign"
    ]


def test_overlapping_detections_of_a_list_are_all_kept(tmp_path):
    output = [[10, 10, 50, 50, 0.6, 1], [11, 11, 51, 51, 0.5, 1], [0] * 6]
    pipeline = Pipeline(write_export(tmp_path / "m.onnx", output, **ULTRALYTICS_METADATA))
    assert pipeline(FRAME).names == ["tram", "tram"]


@pytest.mark.parametrize(
    ("class_names", "second_box", "expected_names"),
    [
        (["truck", "car"], [11, 11, 51, 51], ["car"]),
        (["truck", "car"], [10, 10, 34, 50], ["car", "truck"]),
        (["person", "bicycle"], [11, 11, 51, 51], ["bicycle", "person"]),
    ],
    ids=["one vehicle", "occluded vehicle", "rider"],
)
def test_one_vehicle_gets_one_box_of_the_list(tmp_path, class_names, second_box, expected_names):
    output = [[10, 10, 50, 50, 0.6, 1], [*second_box, 0.5, 0], [0] * 6]
    path = write_export(tmp_path / "m.onnx", output, **ULTRALYTICS_METADATA)
    detections = Pipeline(path, class_names=class_names)(make_scene(width=160, height=96))
    assert detections.names == expected_names
    np.testing.assert_allclose(detections.xyxy[0], [10, 10, 50, 50], atol=0.01)


def test_label_without_a_name_fails_the_load_or_the_frame(tmp_path):
    with pytest.raises(ModelError, match="outputs the label 1, but has 1 class names"):
        load_model(write_end_to_end(tmp_path / "a.onnx"), class_names=["car"])
    graph = RedBoxGraph()
    max_blue = graph.add_node("ReduceMax", graph.add_node("Gather", "images", [2], axis=1), keepdims=0)
    label = graph.add_node(
        "Cast", graph.add_node("Less", max_blue, np.float32([[[0.5]]])), to=TensorProto.FLOAT
    )
    graph.add_node("Concat", np.float32([[[10, 10, 50, 50, 0.8]]]), label, axis=2)
    with pytest.raises(BackendError, match="not finite"):
        Pipeline(graph.write(tmp_path / "b.onnx"), class_names=["car"])(np.zeros_like(FRAME))


@pytest.mark.parametrize(
    "row",
    [
        [80, 40, 20, 10, 0.6, 1],
        [0.1, 0.1, 0.5, 0.5, 0.6, 1],
        [10, 10, 50, 50, 1, 0.6],
        [10, 10, 50, 50, 3, 1],
    ],
    ids=["centres", "fractions", "label before score", "logits"],
)
def test_list_of_an_unknown_layout_is_rejected(tmp_path, row):
    with pytest.raises(ModelError, match="values of no known layout"):
        load_model(write_export(tmp_path / "m.onnx", [row], **ULTRALYTICS_METADATA))


@pytest.mark.parametrize(
    ("op_type", "expected_scores"),
    [("TopK", [0.9, 0.8, 0.7, 0.6, 0.5]), ("NonMaxSuppression", [0.9, 0.6, 0.5])],
)
def test_selection_of_ultralytics_runs_on_the_host_with_its_settings(tmp_path, op_type, expected_scores):
    head = np.full((CELL_COUNT, 6), 1e-6)
    # The second box has an IoU of 0.9 with the first, and the third an IoU of 0.6.
    head[:3] = [[10, 10, 50, 50, 0.9, 0.8], [10, 10, 46, 50, 0.7, 1e-6], [10, 10, 34, 50, 0.6, 1e-6]]
    head[3] = [10, 10, 50, 50, 1e-6, 0.5]
    graph, rows = RedBoxGraph(), head.T[None]
    scores = graph.add_node("Sigmoid", graph.add_variable(np.log(rows[:, 4:] / (1 - rows[:, 4:]))))
    cells = graph.add_node(
        "Transpose", graph.add_node("Concat", np.float32(rows[:, :4]), scores, axis=1), perm=[0, 2, 1]
    )
    settings = [[1]] if op_type == "TopK" else [scores, [300], np.float32([0.7])]
    graph.add_node(op_type, cells, *settings)
    path = graph.write(tmp_path / "m.onnx", end2end="True", **ULTRALYTICS_METADATA)
    pipeline = Pipeline(path)
    np.testing.assert_allclose(pipeline(FRAME).scores, expected_scores, atol=0.01)
    assert op_type not in {node.op_type for node in onnx.load_from_string(pipeline.model.graph).graph.node}
