"""Tests that the output comparison accepts real FP16 rounding and rejects corrupt outputs."""

import functools

import numpy as np
import onnx
import pytest
from support.onnx_graphs import evaluate_graph, make_tiny_detector, parse_model

from dyolo_ros.backends.onnx_editing import fold_weights
from dyolo_ros.backends.openvino import OpenVinoRunner
from dyolo_ros.backends.tensorrt.fp16 import convert_to_fp16
from dyolo_ros.backends.tensorrt.output_comparison import describe_output_mismatch, generate_test_inputs


@functools.cache
def compute_outputs(graph):
    """Return the FP16 and FP32 outputs for the first test input, and the FP32 output for the second."""
    runner = OpenVinoRunner(graph, fp32=True)
    first_input, second_input = generate_test_inputs(runner.input)
    model = onnx.load_from_string(graph)
    fold_weights(model)
    convert_to_fp16(model)
    return (
        evaluate_graph(model.SerializeToString(), first_input),
        runner(first_input).copy(),
        runner(second_input).copy(),
    )


def transform_slice(output, index, transform):
    output = output.copy()
    output[index] = transform(output[index])
    return output


def make_corrupt_outputs(output):
    max_score_index = np.s_[0, 4, output[0, 4].argmax()]
    return {
        "boxes 4 pixels to the right": transform_slice(output, np.s_[:, 0], lambda x: x + 4),
        "boxes 5% too tall": transform_slice(output, np.s_[:, 3], lambda height: height * 1.05),
        "x and y swapped": transform_slice(output, np.s_[:, :2], lambda centres: centres[:, ::-1]),
        "one box zeroed": transform_slice(output, np.s_[:, :4, 7], np.zeros_like),
        "no scores": transform_slice(output, np.s_[:, 4:], np.zeros_like),
        "no scores for one class": transform_slice(output, np.s_[:, -1], np.zeros_like),
        "scores 20% lower": transform_slice(output, np.s_[:, 4:], lambda scores: scores * 0.8),
        "classes swapped": transform_slice(output, np.s_[:, 4:], lambda scores: scores[:, ::-1]),
        "maximum score zeroed": transform_slice(output, max_score_index, np.zeros_like),
        "one false positive": transform_slice(output, np.s_[0, 4, output[0, 4].argmin()], lambda _: 0.3),
        "one NaN": transform_slice(output, max_score_index, lambda _: np.nan),
        "one infinity": transform_slice(output, max_score_index, lambda _: np.inf),
    }


def test_shipped_graph_matches_in_fp16_and_every_corruption_is_detected(shipped_graph):
    fp16_output, reference, other_frame_output = compute_outputs(shipped_graph)
    assert not np.array_equal(fp16_output, reference)
    assert describe_output_mismatch(fp16_output, reference) is None
    corrupt_outputs = {
        "another frame's output": other_frame_output,
        "zeros": fp16_output * 0,
        "10% larger": fp16_output * 1.1,
        "truncated": fp16_output[..., 1:],
    }
    corrupt_outputs |= make_corrupt_outputs(fp16_output) if fp16_output.ndim == 3 else {}
    assert [
        name for name, output in corrupt_outputs.items() if not describe_output_mismatch(output, reference)
    ] == []


@pytest.mark.parametrize("axes", [(0, 1, 2), (0, 2, 1)], ids=["YOLOv8's layout", "YOLOv5's layout"])
def test_corruptions_are_detected_in_both_layouts_when_all_scores_are_small(axes):
    fp16_output, reference, _ = compute_outputs(make_tiny_detector())
    assert reference[:, 4:].max() < 0.02
    reference = reference.transpose(axes)
    assert describe_output_mismatch(fp16_output.transpose(axes), reference) is None
    corrupt_outputs = make_corrupt_outputs(fp16_output)
    assert [
        name
        for name in corrupt_outputs
        if not describe_output_mismatch(corrupt_outputs[name].transpose(axes), reference)
    ] == []


@pytest.mark.parametrize(
    ("shape", "dtype", "max_value"), [((1, 64, 96, 3), np.uint8, 255), ((1, 3, 64, 96), np.float32, 1)]
)
def test_generated_inputs_are_deterministic_distinct_and_in_range(shape, dtype, max_value):
    first_input, second_input = generate_test_inputs(np.empty(shape, dtype))
    assert (first_input.shape, first_input.dtype) == (shape, dtype)
    assert 0 <= first_input.min() < 0.2 * max_value < 0.8 * max_value < first_input.max() <= max_value
    assert not np.array_equal(first_input, second_input)
    np.testing.assert_array_equal(first_input, generate_test_inputs(first_input)[0])


def test_feature_map_near_zero_matches_in_fp16_and_corruptions_are_detected():
    weights = np.random.default_rng(0).normal(0, 1, (3, 3, 3, 3)).astype(np.float32)
    model = parse_model(
        "g (float[1, 3, 32, 48] x) => (float[1, 3, 30, 46] k) { y = Conv(x, w) k = Relu(y) }", w=weights
    )
    fp16_output, reference, other_frame_output = compute_outputs(model.SerializeToString())
    assert describe_output_mismatch(fp16_output, reference) is None
    assert all(
        describe_output_mismatch(output, reference)
        for output in (other_frame_output, fp16_output * 0, fp16_output * 1.1, fp16_output[:, ::-1])
    )


@pytest.mark.parametrize(("score", "is_accepted"), [(0.012, True), (0.04, False)])
def test_one_small_score_may_change_by_a_tenth_of_the_maximum(score, is_accepted):
    """The large model's top-k selection does this in FP16."""
    reference = np.full((1, 5, 1000), 20, np.float32)
    reference[0, 4] = [0.1, *[0.002] * 999]
    output = transform_slice(reference, np.s_[0, 4, 1], lambda _: score)
    assert (describe_output_mismatch(output, reference) is None) == is_accepted
