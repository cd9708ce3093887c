"""A small convolutional network that classifies a frame's content and degradation.

It runs in NumPy, because a backend call would cost more than the network and would wait for the GPU.
`dyolo_training.frame_classifier` trains it.
"""

import math
from collections.abc import Mapping
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from dyolo_ros.perception.visibility.cell_features import FEATURE_COUNT, GRID_SIZE

WEIGHTS_PATH = Path(__file__).with_suffix(".npz")
# The kernel size, stride and padding of each convolution.
LAYER_GEOMETRIES = ((2, 2, 0), (3, 2, 1), (3, 1, 1), (3, 2, 1))
POOLED_LAYER_COUNT = 2  # the first layers, whose means and maxima the hidden layer also reads
# A slight shear resembles a scene with diagonal lines, and few sheared frames pass the length check.
_SHEARED_LOG_PRIOR = -1.0
_MAX_PRODUCT_SIZE = 2**18  # multiplications; OpenBLAS starts threads for a larger matrix product


class Content(IntEnum):
    """The class of a frame's content. The values are indices into the network's output."""

    SCENE = 0
    COVERED = 1
    NOISE = 2
    SHEARED = 3
    WRONG_ENCODING = 4
    INCOMPLETE = 5


_DEFECTS = tuple(Content)[1:]


class FrameScores(NamedTuple):
    """The network's outputs. Each score is the natural logarithm of the odds."""

    most_likely_defect: Content
    defect: float  # that the content is not `Content.SCENE`
    obstructed: float
    rotated: float
    foggy: float


class _Convolution(NamedTuple):
    window_indices: NDArray[np.intp]  # of input cells, one row for each matrix product; -1 is the padding
    kernel: NDArray[np.float32]
    floor: NDArray[np.float32]  # the negated bias, for each output cell and then for the padding


class Network:
    """The network with `weights`, arranged for few NumPy calls, whose overhead exceeds the arithmetic.

    Because relu(x + b) = max(x, -b) + b, each layer before the output computes max(x, -b), and
    b is folded into the bias of the next layer.
    """

    def __init__(self, weights: Mapping[str, NDArray[Any]]) -> None:
        weights = {name: array.astype(np.float32) for name, array in weights.items()}
        self._convolutions = []
        grid_shape, bias, pooled_biases = (*GRID_SIZE,), np.zeros(FEATURE_COUNT, np.float32), []
        for index, (size, stride, padding) in enumerate(LAYER_GEOMETRIES):
            cell_indices = np.arange(math.prod(grid_shape)).reshape(grid_shape)
            cell_indices = np.pad(cell_indices, padding, constant_values=-1)
            window_indices = sliding_window_view(cell_indices, (size, size))[::stride, ::stride]
            grid_shape, kernel = window_indices.shape[:2], weights[f"kernel_{index}"]
            bias = weights[f"bias_{index}"] + np.tile(bias, size**2) @ kernel
            floor = np.tile(-bias, (math.prod(grid_shape) + 1, 1))
            product_count = math.ceil(math.prod(grid_shape) * kernel.size / _MAX_PRODUCT_SIZE)
            self._convolutions.append(_Convolution(window_indices.reshape(product_count, -1), kernel, floor))
            pooled_biases += [bias, bias] if index < POOLED_LAYER_COUNT else []
        self._hidden_kernel, self._output_kernel = weights["kernel_hidden"], weights["kernel_output"]
        input_bias = np.concatenate([*pooled_biases, np.tile(bias, math.prod(grid_shape))])
        self._hidden_floor = -(weights["bias_hidden"] + input_bias @ self._hidden_kernel)
        self._output_bias = weights["bias_output"] - self._hidden_floor @ self._output_kernel

    def compute_logits(self, features: NDArray[np.float32]) -> list[float]:
        """Return a logit for each `Content`, followed by those for obstruction, rotation and fog."""
        cells, pooled_features = features.reshape(-1, FEATURE_COUNT), []
        for index, (window_indices, kernel, floor) in enumerate(self._convolutions):
            windows = cells.take(window_indices, 0).reshape(len(window_indices), -1, len(kernel))
            cells = floor.copy()
            outputs = cells[:-1]
            np.matmul(windows, kernel, outputs.reshape(len(windows), -1, kernel.shape[1]))
            np.maximum(cells, floor, out=cells)
            if index < POOLED_LAYER_COUNT:
                pooled_features += [_get_mean_weights(len(outputs)) @ outputs, np.maximum.reduce(outputs)]
        hidden_inputs = np.concatenate([*pooled_features, outputs.ravel()])
        hidden_features = np.maximum(hidden_inputs @ self._hidden_kernel, self._hidden_floor)
        logits: list[float] = (hidden_features @ self._output_kernel + self._output_bias).tolist()
        return logits


def classify_frame(features: NDArray[np.float32]) -> FrameScores:
    """Run the shipped network on the result of `compute_cell_features`."""
    *logits, obstructed, rotated, foggy = _load_network().compute_logits(features)
    logits[Content.SHEARED] += _SHEARED_LOG_PRIOR
    scene_logit, *defect_logits = logits
    max_logit = max(defect_logits)
    defect_logit = max_logit + math.log(sum(math.exp(logit - max_logit) for logit in defect_logits))
    most_likely_defect = _DEFECTS[defect_logits.index(max_logit)]
    return FrameScores(most_likely_defect, defect_logit - scene_logit, obstructed, rotated, foggy)


@cache
def _get_mean_weights(count: int) -> NDArray[np.float32]:
    return np.full(count, 1 / count, np.float32)


@cache
def _load_network() -> Network:
    with np.load(WEIGHTS_PATH) as weights:
        return Network(weights)
