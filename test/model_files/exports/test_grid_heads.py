import numpy as np
import pytest
from support.detectors import INPUT_SIZE, make_scene
from support.exports import CELL_COUNT, CLASS_NAMES_LITERAL, write_export

from dyolo_ros import Pipeline
from dyolo_ros.errors import ModelError
from dyolo_ros.model_files.exports.grid_layouts import make_cell_grid
from dyolo_ros.model_files.loader import load_model


def make_output(cell_count, row, row_index=0, default_x=0):
    """Return `cell_count` rows, with `row` at `row_index`. The others are 0 except for x = `default_x`."""
    rows = np.zeros((cell_count, len(row)))
    rows[:, 0] = default_x
    rows[row_index] = row
    return rows


YOLOV8_OUTPUT = make_output(CELL_COUNT, [40, 24, 32, 16, 0, 0.72]).T
YOLOV5_OUTPUT = make_output(3 * CELL_COUNT, [40, 24, 32, 16, 0.8, 0, 0.9])
# The box is in the cell at stride 16, row 1, column 2.
YOLOX_RAW_OUTPUT = make_output(CELL_COUNT, [0.5, 0.5, np.log(2), 0, 0.8, 0, 0.9], row_index=12 * 20 + 10 + 2)
YOLOX_DECODED_OUTPUT = make_output(CELL_COUNT, [40, 24, 32, 16, 0.8, 0, 0.9], default_x=150)


@pytest.mark.parametrize(
    ("output", "options"),
    [
        (YOLOV8_OUTPUT, {}),
        (YOLOV5_OUTPUT, {}),
        (YOLOV5_OUTPUT, {"extra_output_shapes": [(1, 3, 12, 20, 7)]}),
        (YOLOX_RAW_OUTPUT, {"full_scale": 255, "red_channel": 2}),
        (YOLOX_DECODED_OUTPUT, {"full_scale": 255, "red_channel": 2}),
    ],
    ids=["v8 and 11", "v5", "v5 with raw levels", "x", "x decoded"],
)
def test_standard_exports_get_the_correct_channel_order_scale_and_decoding(tmp_path, output, options):
    path = write_export(tmp_path / "m.onnx", output, names=CLASS_NAMES_LITERAL, **options)
    detections = Pipeline(path)(make_scene(box=(0, 0, 40, 40)))
    assert detections.names == ["tram"]
    np.testing.assert_allclose(detections.scores, [0.72], atol=0.01)
    np.testing.assert_allclose(detections.xyxy, [[48, 32, 112, 64]], atol=0.5)


def test_dynamic_export_gets_the_default_input_size(tmp_path):
    path = write_export(
        tmp_path / "m.onnx",
        make_output(5040, YOLOV8_OUTPUT[:, 0]).T,
        shape=("batch", 3, "height", "width"),
        names=CLASS_NAMES_LITERAL,
    )
    assert load_model(path).metadata.input_size == (384, 640)


def test_class_names_come_from_the_argument_or_default_to_coco(tmp_path):
    two_class_path = write_export(tmp_path / "a.onnx", YOLOV8_OUTPUT)
    assert load_model(two_class_path, class_names=["a", "b"]).metadata.class_names == ("a", "b")
    coco_path = write_export(tmp_path / "b.onnx", make_output(CELL_COUNT, [40] * 4 + [0] * 80).T)
    assert load_model(coco_path).metadata.class_names[7] == "truck"


@pytest.mark.parametrize(
    ("output", "options", "expected_message"),
    [
        (YOLOV8_OUTPUT, {}, "no names for its 2 classes"),
        (YOLOV8_OUTPUT, {"names": "{0: 'a'}"}, "expected 2 class names, got 1"),
        (YOLOV8_OUTPUT, {"names": "__import__('os')"}, "cannot parse the metadata key 'names'"),
        (YOLOV8_OUTPUT / 160, {"names": CLASS_NAMES_LITERAL}, "not in pixels"),
        (np.ones((CELL_COUNT, 7)), {"names": CLASS_NAMES_LITERAL}, "no objectness"),
        (YOLOV8_OUTPUT - 3, {"names": CLASS_NAMES_LITERAL}, "scores are not in the range 0 to 1"),
        (
            YOLOV8_OUTPUT,
            {"extra_output_shapes": [(1, 32, 24, 40)]},
            r"output \[1, 6, 315\] and \[1, 32, 24, 40\]; expected",
        ),
        (np.zeros((300, 7)), {}, r"outputs \[1, 300, 7\].*\[1, 4 \+ classes, cells\]"),
        (
            YOLOV8_OUTPUT,
            {"names": CLASS_NAMES_LITERAL, "task": "obb"},
            "expected the task 'detect', got 'obb'",
        ),
        (YOLOV8_OUTPUT, {"shape": (1, *INPUT_SIZE, 3)}, r"input \[1, 96, 160, 3\].*\[1, 3, height, width\]"),
    ],
)
def test_unsupported_layout_error_names_the_cause(tmp_path, output, options, expected_message):
    with pytest.raises(ModelError, match=expected_message):
        load_model(write_export(tmp_path / "m.onnx", output, **options))


def make_dense_output(*, has_corners, scores, anchor_count=1):
    """Return a box of 32 x 16 pixels around each cell. Only the one at (44, 28) has `scores`."""
    cell_grid = make_cell_grid(INPUT_SIZE, np.repeat([8, 16, 32], anchor_count).tolist())
    centres, size = ((cell_grid[:2] + 0.5) * cell_grid[2]).T, np.array([32, 16])
    boxes = [centres - size / 2, centres + size / 2] if has_corners else [centres, 0 * centres + size]
    return np.hstack([*boxes, make_output(len(centres), scores, row_index=3 * 20 + 5)])


@pytest.mark.parametrize("has_corners", [False, True])
@pytest.mark.parametrize("family", ["v8", "v5"])
def test_corners_are_distinguished_from_centres_and_sizes(tmp_path, family, has_corners):
    if family == "v8":
        output = make_dense_output(has_corners=has_corners, scores=[0, 0.72]).T
    else:
        output = make_dense_output(has_corners=has_corners, scores=[0.8, 0, 0.9], anchor_count=3)
    path = write_export(tmp_path / "m.onnx", output, names=CLASS_NAMES_LITERAL)
    detections = Pipeline(path)(make_scene(box=(0, 0, 40, 40)))
    np.testing.assert_allclose(detections.xyxy, [[56, 40, 120, 72]], atol=0.01)


def test_end_to_end_head_without_top_k_has_corners(tmp_path):
    output = make_output(CELL_COUNT, [24, 16, 56, 32, 0, 0.72]).T
    path = write_export(tmp_path / "m.onnx", output, names=CLASS_NAMES_LITERAL, end2end="True")
    detections = Pipeline(path)(make_scene(box=(0, 0, 40, 40)))
    np.testing.assert_allclose(detections.xyxy, [[48, 32, 112, 64]], atol=0.01)


@pytest.mark.parametrize(("has_corners", "label"), [(True, 0), (False, 0), (True, 1)])
def test_deepstream_export_is_rejected(tmp_path, has_corners, label):
    output = make_dense_output(has_corners=has_corners, scores=[0.6, label])
    with pytest.raises(ModelError, match="a box, a score and a label, as in an export for DeepStream"):
        load_model(write_export(tmp_path / "m.onnx", output), class_names=["car"])


def test_one_class_yolov5_with_a_saturated_class_score_loads(tmp_path):
    output = make_dense_output(has_corners=False, scores=[0.6, 1], anchor_count=3)
    output[:, 5] = 1
    pipeline = Pipeline(write_export(tmp_path / "m.onnx", output), class_names=["car"])
    assert pipeline(make_scene()).names == ["car"]


@pytest.mark.parametrize(
    ("output", "convolution_gain", "default_range"),
    [(YOLOV8_OUTPUT, 4 / 255, "0 to 1"), (YOLOX_RAW_OUTPUT, 4, "0 to 255")],
)
def test_export_that_takes_another_pixel_range_is_rejected(tmp_path, output, convolution_gain, default_range):
    path = write_export(
        tmp_path / "m.onnx", output, convolution_gain=convolution_gain, names=CLASS_NAMES_LITERAL
    )
    with pytest.raises(ModelError, match=f"does not take pixels from {default_range}, .* key 'pixel_format'"):
        load_model(path)


@pytest.mark.parametrize(
    ("output", "options"),
    [
        (YOLOV8_OUTPUT, {"convolution_gain": 4}),
        (YOLOX_RAW_OUTPUT, {"convolution_gain": 4 / 255, "full_scale": 255, "red_channel": 2}),
        (YOLOV8_OUTPUT, {"convolution_gain": 4 / 255, "full_scale": 255, "pixel_format": "rgb-0-255"}),
        (YOLOV8_OUTPUT, {"red_channel": 2, "pixel_format": "bgr-0-1"}),
    ],
)
def test_usual_or_stated_pixel_format_is_applied(tmp_path, output, options):
    path = write_export(tmp_path / "m.onnx", output, names=CLASS_NAMES_LITERAL, **options)
    assert Pipeline(path)(make_scene(box=(0, 0, 40, 40))).names == ["tram"]
