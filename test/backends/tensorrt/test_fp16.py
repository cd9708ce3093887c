"""Tests of weight folding and FP16 conversion, which prepare a graph for TensorRT."""

import numpy as np
import onnx
import pytest
from support.onnx_graphs import evaluate_graph, make_tiny_detector, parse_model

from dyolo_ros.backends.onnx_editing import fold_weights
from dyolo_ros.backends.tensorrt.fp16 import convert_to_fp16

FRAME = np.random.default_rng(0).integers(0, 256, (1, 32, 48, 3), np.uint8)


def convert_and_check_model(model):
    fold_weights(model)
    convert_to_fp16(model)
    onnx.checker.check_model(model, full_check=True)
    return model


def get_fp16_op_types(model):
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    fp16_names = {
        value_info.name
        for value_info in graph.value_info
        if value_info.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16
    }
    return [node.op_type for node in graph.node if node.output[0] in fp16_names]


def test_weight_folding_preserves_the_output():
    model = onnx.load_from_string(make_tiny_detector())
    fold_weights(model)
    np.testing.assert_array_equal(
        evaluate_graph(model.SerializeToString(), FRAME), evaluate_graph(make_tiny_detector(), FRAME)
    )
    assert [node.op_type for node in model.graph.node].count("Cast") == 1


def test_nodes_up_to_the_last_convolution_are_fp16_and_boxes_keep_subpixel_precision():
    model = convert_and_check_model(onnx.load_from_string(make_tiny_detector()))
    assert get_fp16_op_types(model) == ["Cast", "Transpose", "Div", "Conv", "Relu", "Resize", "Conv"]
    error = np.abs(
        evaluate_graph(model.SerializeToString(), FRAME) - evaluate_graph(make_tiny_detector(), FRAME)
    )
    assert 0 < error.max() < 0.02  # decoding in FP16 would have an error of up to 0.25


def test_shipped_convolutions_all_have_fp16_initializers(shipped_graph):
    model = convert_and_check_model(onnx.load_from_string(shipped_graph))
    fp16_weight_names = {
        weight.name for weight in model.graph.initializer if weight.data_type == onnx.TensorProto.FLOAT16
    }
    convolutions = [node for node in model.graph.node if node.op_type == "Conv"]
    assert convolutions
    assert all(set(node.input[1:]) <= fp16_weight_names for node in convolutions)


@pytest.mark.parametrize(
    "body",
    [
        pytest.param("y = Conv(x, w)", id="convolution last"),
        pytest.param(
            "a = Conv(x, w) b = Conv(a, w) c = Add(a, b) y = Mul(c, w)", id="read in both precisions"
        ),
        pytest.param("v = Identity(w) y = Conv(x, v)", id="shared weight"),
        pytest.param(
            "s = Shape(x) c = ConstantOfShape<value = float[1] {2}>(s) a = Add(x, c) y = Conv(a, w)",
            id="type set by an attribute",
        ),
        pytest.param(
            "end = Constant<value = float {3}>() r = Range(limit, end, limit) a = Add(x, r) y = Conv(a, w)",
            id="constant range",
        ),
        pytest.param("m = Greater(x, w) a = Where(m, x, w) y = Conv(a, w)", id="mask"),
        pytest.param("a = Clip(x, , limit) y = Conv(a, w)", id="omitted input"),
        pytest.param("a, b = Split<axis = 2>(x) c = Concat<axis = 2>(b, a) y = Conv(c, w)", id="variadic"),
        pytest.param(
            """a = Conv(x, w) condition = Constant<value = bool {1}>()
            y = If<then_branch = t () => (float[1, 1, 4, 4] p) { p = Mul(a, limit) },
                   else_branch = e () => (float[1, 1, 4, 4] q) { q = Neg(a) }>(condition)""",
            id="read inside a branch",
        ),
    ],
)
def test_converted_user_graph_is_valid_and_matches_the_original(body):
    model = parse_model(
        f"g (float[1, 1, 4, 4] x) => (float[1, 1, 4, 4] y) {{ {body} }}",
        w=np.full((1, 1, 1, 1), 0.3, np.float32),
        limit=np.array(0.7, np.float32),
    )
    tensor = np.linspace(0.1, 1, 16, dtype=np.float32).reshape(1, 1, 4, 4)
    expected = evaluate_graph(model.SerializeToString(), tensor)
    assert "Conv" in get_fp16_op_types(convert_and_check_model(model))
    output = evaluate_graph(model.SerializeToString(), tensor)
    assert output.dtype == np.float32
    np.testing.assert_allclose(output, expected, rtol=3e-3)
