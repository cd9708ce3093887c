"""Export of trained weights to a model file, which is validated against torch."""

import logging
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from torch import nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from dyolo_ros.backends.openvino import OpenVinoRunner
from dyolo_ros.backends.static_graph import make_static_graph
from dyolo_ros.errors import ModelError
from dyolo_ros.files import write_atomically
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.model_files.metadata import Metadata
from dyolo_training.checkpoint import TrainedModel
from dyolo_training.networks.compact import CompactDetector
from dyolo_training.networks.factory import ExportWrapper
from dyolo_training.onnx_export.multi_scale import trace_multi_scale_detector
from dyolo_training.onnx_export.portability import make_graph_portable
from dyolo_training.onnx_export.tracing import trace_network
from dyolo_training.onnx_export.weight_storage import store_state_dict
from dyolo_training.settings.detector import DetectorRecipe
from dyolo_training.settings.loader import Recipe

logger = logging.getLogger(__name__)

# The maximum difference from torch, relative to 1 plus the value.
_TRACING_TOLERANCE = 0.01  # multi-scale fusion amplifies FP32 rounding to about 0.002
_FP16_TOLERANCE = 0.05
_MIN_RELATIVE_SCORE = 1e-3  # of a box that FP16 weights must reproduce, relative to the highest score
_PROBE_SIZE = ImageSize(height=288, width=160)  # tests that a detector's graph is not tied to one size


def export_model(trained_model: TrainedModel, path: Path, weights_path: Path | None = None) -> None:
    """Write `trained_model` to the ONNX file `path`, and to the safetensors file `weights_path` if given.

    Raises:
        ModelError: The graph's output differs from the network's. Nothing is written.
    """
    wrapper, input_size = (
        ExportWrapper(trained_model.build_network()).eval(),
        ImageSize(*trained_model.recipe.input_size),
    )
    is_detector = isinstance(trained_model.recipe, DetectorRecipe)
    traced_model = _trace_wrapper(wrapper, trained_model.recipe)
    make_graph_portable(traced_model)
    fp32_model = store_state_dict(traced_model, wrapper.network.state_dict())
    _validate_graph(fp32_model, wrapper, _PROBE_SIZE if is_detector else input_size, _TRACING_TOLERANCE)
    model = store_state_dict(traced_model, trained_model.get_stored_weights())
    error = _validate_graph(model, wrapper, input_size, _FP16_TOLERANCE, _MIN_RELATIVE_SCORE)
    _create_metadata(trained_model, wrapper.network).write_to_model(model)
    onnx.checker.check_model(model)
    if not weights_path and path.with_suffix(".safetensors").exists():
        weights_path = path.with_suffix(".safetensors")  # it would otherwise hold the replaced model
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(model.SerializeToString())
        if weights_path:
            trained_model.write_safetensors(weights_path)
    logger.info("Wrote %s, which is within %.1g of torch", path, error)


def measure_network(network: nn.Module, input_size: tuple[int, int]) -> tuple[int, float]:
    """Return the parameter count and the GFLOPs of convolutions and matrix products (2 per multiply-add)."""
    # The counter has no formula for the CPU's fused attention kernel.
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        network.eval()(torch.zeros(1, 3, *input_size))
    return sum(weight.numel() for weight in network.parameters()), round(counter.get_total_flops() / 1e9, 2)


def _trace_wrapper(wrapper: ExportWrapper, recipe: Recipe) -> onnx.ModelProto:
    if not isinstance(recipe, DetectorRecipe):
        return trace_network(wrapper, static_size=ImageSize(*recipe.input_size))
    if isinstance(wrapper.network, CompactDetector) and wrapper.network.scales:
        return trace_multi_scale_detector(wrapper.network, len(recipe.classes))
    return trace_network(wrapper, static_size=None)


def _create_metadata(trained_model: TrainedModel, network: nn.Module) -> Metadata:
    recipe = trained_model.recipe
    parameter_count, gflops = measure_network(network, recipe.input_size)
    metadata = Metadata(
        kind=recipe.kind,
        input_size=ImageSize(*recipe.input_size),
        parameters=parameter_count,
        gflops=gflops,
        recipe=trained_model.get_training_record(),
    )
    if not isinstance(recipe, DetectorRecipe):
        return metadata
    return replace(
        metadata,
        class_names=recipe.classes,
        min_score=recipe.min_score,
        dehazer=recipe.dehazer,
        dehaze_up_to=recipe.dehaze_up_to,
    )


def _validate_graph(
    model: onnx.ModelProto,
    wrapper: nn.Module,
    size: ImageSize,
    tolerance: float,
    min_relative_score: float = 0,
) -> float:
    """Return the error of `model` against `wrapper` at `size`, or raise `ModelError` above `tolerance`."""
    # Patches of random colour are closer to a photograph than noise is.
    patches = np.random.default_rng(0).integers(
        256, size=(size.height // 16, size.width // 16, 3), dtype=np.uint8
    )
    image = cv2.resize(patches, size.to_opencv())[None]
    with torch.no_grad():
        expected = wrapper(torch.from_numpy(image)).numpy()
    actual = OpenVinoRunner(make_static_graph(model.SerializeToString(), image.shape), fp32=True)(image)
    error = compute_max_error(actual, expected, min_relative_score)
    if not error <= tolerance:
        raise ModelError(
            f"the exported graph differs from the network by {error:.2g} at {size}, "
            f"expected at most {tolerance}, so it was not written"
        )
    return error


def compute_max_error(
    actual: NDArray[np.float32], expected: NDArray[np.float32], min_relative_score: float
) -> float:
    """Return the largest difference of two outputs, relative to 1 plus the expected value.

    A box whose score is below `min_relative_score` times the highest score only has to be finite: no loss
    constrains the box of an empty cell, and its size is an exponential, which amplifies rounding.
    """
    scale = 1 + np.abs(expected)
    if expected.ndim == 3:
        scale[:, :2] = np.maximum(scale[:, :2], scale[:, 2:4])  # a large box's centre can be near 0
        scores = expected[:, 4:].max(1, keepdims=True)
        scale[:, :4] = np.where(scores < min_relative_score * scores.max(), np.inf, scale[:, :4])
    return float((np.abs(actual - expected) / scale).max())
