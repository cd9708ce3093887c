"""Tests of the conversion of dynamic graphs to static ones."""

import numpy as np
import onnx
import pytest
from support.onnx_graphs import parse_model

from dyolo_ros.backends.openvino import OpenVinoRunner, is_arm_cpu
from dyolo_ros.backends.static_graph import make_static_graph
from dyolo_ros.backends.tensorrt.output_comparison import generate_test_inputs
from dyolo_ros.backends.tensorrt.qdq import insert_qdq_nodes
from dyolo_ros.model_files.loader import load_model


def list_op_types(graph):
    return [node.op_type for node in onnx.load_from_string(graph).graph.node]


@pytest.mark.parametrize(
    ("convolution", "tail", "batch_norm_count"),
    [("Conv(x, w)", "Relu(n)", 0), ("Conv(x, w, b)", "Relu(n)", 0), ("Conv(x, w)", "Add(n, c)", 1)],
)
def test_batch_norm_is_folded_unless_its_input_has_another_consumer(convolution, tail, batch_norm_count):
    rng = np.random.default_rng(0)
    vectors = {name: rng.uniform(0.5, 2, 4).astype(np.float32) for name in ("b", "g", "o", "m", "v")}
    graph = parse_model(
        f"""g (float[1, 3, H, W] x) => (float[1, 4, A, B] y) {{
            c = {convolution}
            n = BatchNormalization <epsilon = 0.1> (c, g, o, m, v)
            y = {tail}
        }}""",
        w=rng.normal(size=(4, 3, 3, 3)).astype(np.float32),
        **vectors,
    ).SerializeToString()
    tensor = rng.normal(size=(1, 3, 6, 9)).astype(np.float32)
    static_graph = make_static_graph(graph, tensor.shape)
    assert list_op_types(static_graph).count("BatchNormalization") == batch_norm_count
    expected = OpenVinoRunner(graph, tensor.shape, fp32=True)(tensor)
    np.testing.assert_allclose(OpenVinoRunner(static_graph, fp32=True)(tensor), expected, atol=1e-4)


@pytest.mark.parametrize("input_shape", [(1, 32, 32, 3), (1, 96, 288, 3)])
def test_default_model_has_no_shape_arithmetic_and_accepts_its_scales_at_any_size(input_shape):
    model = load_model("default")
    static_graph, scales = make_static_graph(model.stored_graph, input_shape), model.read_int8_scales()
    assert {"Shape", "Range", "Expand", "Gather"}.isdisjoint(list_op_types(static_graph))
    assert list_op_types(insert_qdq_nodes(static_graph, scales)).count("QuantizeLinear") > len(scales)
    image = generate_test_inputs(np.empty(input_shape, np.uint8))[0]
    expected = OpenVinoRunner(model.stored_graph, input_shape, fp32=True)(image)
    np.testing.assert_allclose(OpenVinoRunner(static_graph, fp32=True)(image), expected, rtol=1e-3, atol=1e-3)


@pytest.mark.skipif(is_arm_cpu(), reason="OpenVINO has no INT8 on Arm")
def test_shipped_int8_graph_runs_at_another_size():
    runner = OpenVinoRunner(load_model("default").read_int8_graph(), (1, 96, 288, 3))
    assert runner.precision == "int8"
    assert runner(np.zeros_like(runner.input)).shape == (1, 10, 21 * 3 * 9)
