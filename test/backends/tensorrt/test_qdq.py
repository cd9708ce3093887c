"""Tests of Q/DQ graphs on the CPU, and of their engines on a simulated GPU."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support.detectors import write_red_detector
from support.onnx_graphs import TINY_DETECTOR_SCALES, evaluate_graph, make_tiny_detector, parse_model

from dyolo_ros import Pipeline
from dyolo_ros.backends.openvino import OpenVinoRunner
from dyolo_ros.backends.selection import open_batch_runners, open_runner
from dyolo_ros.backends.tensorrt.fp16 import convert_to_fp16
from dyolo_ros.backends.tensorrt.output_comparison import describe_output_mismatch, generate_test_inputs
from dyolo_ros.backends.tensorrt.qdq import expand_qdq_to_float_ops, insert_qdq_nodes
from dyolo_ros.errors import BackendError, ModelError
from dyolo_ros.model_files.loader import load_model

GRAPH = make_tiny_detector()


def open_int8_runner(scales=TINY_DETECTOR_SCALES):
    return open_runner(GRAPH, "tensorrt-int8", int8_scales=scales)


def get_op_types(plan):
    return [node.op_type for node in onnx.load_from_string(plan).graph.node]


def test_only_the_default_model_has_shipped_scales():
    model = load_model("default")
    assert list(model.int8_scales_path.parent.iterdir()) == [model.int8_scales_path]


def test_inputs_skip_connections_and_weights_are_rounded_and_clipped():
    graph = parse_model(
        "g (float[1, 2, 1, 2] x) => (float[1, 2, 1, 2] y) { mixed = Conv(x, w) y = Add(mixed, x) }",
        w=np.array([[127, 0.4], [1.3 / 64, 127 / 64]], np.float32).reshape(2, 2, 1, 1),
    )
    quantised_graph = insert_qdq_nodes(graph.SerializeToString(), {"mixed": 0.5})
    input_tensor = np.array([[0.7, -100], [100, 1.3]], np.float32).reshape(1, 2, 1, 2)
    rounded_input = np.array([[0.5, -64], [63.5, 1.5]])
    expected = np.array([[127, 0], [1 / 64, 127 / 64]]) @ rounded_input + rounded_input
    opset_19_model = onnx.version_converter.convert_version(onnx.load_from_string(quantised_graph), 19)
    for output in (
        evaluate_graph(opset_19_model.SerializeToString(), input_tensor),
        OpenVinoRunner(expand_qdq_to_float_ops(quantised_graph), fp32=True)(input_tensor),
    ):
        np.testing.assert_allclose(output.reshape(2, 2), expected, rtol=1e-6)


def test_default_model_is_symmetric_and_matches_in_fp16_unless_corrupted():
    model = load_model("default")
    quantised_graph = insert_qdq_nodes(model.graph, model.read_int8_scales())
    fp16_model = onnx.load_from_string(quantised_graph)
    convert_to_fp16(fp16_model)
    onnx.checker.check_model(fp16_model, full_check=True)
    producer_op_types = {node.output[0]: node.op_type for node in fp16_model.graph.node}
    convolution_input_op_types = [
        [producer_op_types.get(name) for name in node.input[:2]]
        for node in fp16_model.graph.node
        if node.op_type == "Conv"
    ]
    assert convolution_input_op_types.count(["DequantizeLinear"] * 2) == len(model.read_int8_scales()) > 30
    zero_points = [
        numpy_helper.to_array(weight)
        for weight in fp16_model.graph.initializer
        if weight.name.endswith("/zero")
    ]
    assert {(zero_point.dtype.name, zero_point.any()) for zero_point in zero_points} == {("int8", False)}

    fp32_runner, quantised_runner = (
        OpenVinoRunner(graph, fp32=True) for graph in (model.graph, expand_qdq_to_float_ops(quantised_graph))
    )
    first_input, second_input = generate_test_inputs(quantised_runner.input)
    unquantised_reference, reference = fp32_runner(first_input), quantised_runner(first_input).copy()
    output = evaluate_graph(fp16_model.SerializeToString(), first_input)
    assert describe_output_mismatch(output, reference, unquantised_reference) is None
    row_indices = np.arange(output.shape[1]).reshape(1, -1, 1)
    corrupt_outputs = {
        "another frame's output": quantised_runner(second_input),
        "boxes 16 pixels to the right": output + 16 * (row_indices == 0),
        "boxes 33% too tall": output * np.where(row_indices == 3, 4 / 3, 1),
        "no scores": output * (row_indices < 4),
        "no scores for one class": output * (row_indices != 6),
        "classes swapped": np.concatenate([output[:, :4], output[:, :3:-1]], axis=1),
        "one NaN": np.where(output == output.max(), np.nan, output),
    }
    assert [
        name
        for name, corrupt_output in corrupt_outputs.items()
        if not describe_output_mismatch(corrupt_output, reference, unquantised_reference)
    ] == []


def test_int8_engines_are_cached_by_scales_and_separately_from_fp16(simulated_tensorrt):
    assert [open_int8_runner().precision, open_int8_runner().precision] == ["int8", "int8"]
    assert open_runner(GRAPH, "tensorrt", int8_scales=TINY_DETECTOR_SCALES).precision == "fp16"
    open_int8_runner({name: 2 * scale for name, scale in TINY_DETECTOR_SCALES.items()})
    assert ["QuantizeLinear" in get_op_types(plan) for plan in simulated_tensorrt.built_plans] == [
        True,
        False,
        True,
    ]


def test_batch_engines_use_int8(simulated_tensorrt):
    single_frame_runner = open_int8_runner()
    [batch_runner] = open_batch_runners(GRAPH, single_frame_runner, 2, TINY_DETECTOR_SCALES).values()
    frames = np.random.default_rng(0).integers(0, 256, (2, 32, 48, 3), np.uint8)
    np.testing.assert_allclose(
        batch_runner(frames), [single_frame_runner(frame[None])[0].copy() for frame in frames], rtol=1e-3
    )
    assert "QuantizeLinear" in get_op_types(simulated_tensorrt.built_plans[-1])


def test_invalid_int8_engine_raises_instead_of_falling_back_to_fp16(simulated_tensorrt, cache_directory):
    simulated_tensorrt.corrupt_output = lambda output, _: output * 0
    with pytest.raises(BackendError, match=r"does not match the CPU.*use --backend tensorrt"):
        open_int8_runner()
    assert len(simulated_tensorrt.built_plans) == 1
    assert not (cache_directory / "tensorrt").exists()


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        (None, r"no INT8 scales.*dyolo-train quantise"),
        ('{"format_version": 1, "sca', "corrupt"),
        ('{"format_version": 1, "scales": {"head": NaN}}', "corrupt"),
        ('{"format_version": 2, "scales": {"head": 1}}', "another release"),
        ('{"format_version": 1, "scales": {"head": 1}}', "belong to another model"),
    ],
)
def test_missing_or_invalid_scales_error_names_the_cause(
    simulated_tensorrt, tmp_path, content, expected_message
):
    model = load_model(write_red_detector(tmp_path / "red.onnx"))
    if content:
        model.int8_scales_path.parent.mkdir()
        model.int8_scales_path.write_text(content)
    with pytest.raises(ModelError, match=expected_message):
        Pipeline(model.path, backend="tensorrt-int8")
