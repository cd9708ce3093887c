"""Tests of weight rounding with error compensation."""

import numpy as np
import onnx
import pytest
import torch
from onnx import helper, numpy_helper
from torch.nn import functional

from dyolo_training.quantisation.gptq import apply_gptq, round_with_compensation


@pytest.mark.parametrize("seed", range(5))
def test_uncorrelated_inputs_give_nearest_rounding(seed):
    rng = np.random.default_rng(seed)
    weights = rng.uniform(-63, 63, (2, 3, 9))
    variances = rng.choice([0, 1, 50], (2, 9, 1))
    assert np.array_equal(round_with_compensation(weights, variances * np.eye(9), 63), weights.round())


@pytest.mark.parametrize("seed", range(5))
def test_identical_inputs_preserve_the_sum_of_each_filter(seed):
    weights = np.random.default_rng(seed).integers(-60, 60, (1, 8, 40)) + 0.4
    rounded_weights = round_with_compensation(weights, np.ones((1, 40, 40)), 63)
    assert np.abs(rounded_weights.sum(2) - weights.sum(2)).max() < 0.6  # nearest rounding would give 16


def test_compensation_never_exceeds_the_maximum_integer():
    assert round_with_compensation(np.array([[[0.4] * 30 + [63] * 10]]), np.ones((1, 40, 40)), 63).max() == 63


def make_convolution(constants, groups, *preceding_nodes):
    layer = helper.make_node(
        "Conv", ["x", "filters", "bias"], ["y"], "layer", group=groups, kernel_shape=[3, 3], pads=[1] * 4
    )
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 8, 12, 16]) for name in "xy")
    weights = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    return helper.make_model(helper.make_graph([*preceding_nodes, layer], "one layer", [x], [y], weights))


@pytest.mark.parametrize("groups", [1, 8])
def test_output_error_decreases_on_held_out_frames(groups):
    rng = np.random.default_rng(0)
    frames = (rng.normal(5, 3, (40, 1, 1, 1, 1)) + rng.normal(0, 0.2, (40, 1, 8, 12, 16))).astype(np.float32)
    filters, bias = rng.normal(size=(8, 8 // groups, 3, 3)).astype(np.float32), np.ones(8, np.float32)
    scales = np.abs(filters).max((1, 2, 3), keepdims=True) / 63
    nearest_kernel = (filters / scales).round().astype(np.int8)
    dequantiser = helper.make_node("DequantizeLinear", ["int8_kernel", "scales"], ["filters"], axis=0)
    quantised_model = make_convolution(
        {"int8_kernel": nearest_kernel, "scales": scales.flatten(), "bias": bias}, groups, dequantiser
    )

    apply_gptq(quantised_model, make_convolution({"filters": filters, "bias": bias}, groups), frames[:30])

    def compute_error(int8_kernel, new_bias):
        arguments = frames[30:, 0], int8_kernel * scales - filters, new_bias - bias
        return functional.conv2d(*map(torch.tensor, arguments), groups=groups).square().mean().sqrt()

    int8_kernel, _, new_bias = map(numpy_helper.to_array, quantised_model.graph.initializer)
    assert int8_kernel.dtype == np.int8
    assert np.abs(int8_kernel).max() == 63
    assert compute_error(int8_kernel, new_bias) < 0.5 * compute_error(nearest_kernel, bias)
