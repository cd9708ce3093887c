"""Quantisation of a detector to an INT8 graph for OpenVINO."""

import logging
import os
from collections.abc import Iterator
from itertools import islice

import onnx

from dyolo_ros.backends.batch_norm_folding import fold_batch_norm
from dyolo_ros.backends.onnx_editing import fold_weights
from dyolo_ros.backends.openvino import import_openvino
from dyolo_ros.files import write_atomically
from dyolo_ros.imaging.image import Image
from dyolo_ros.model_files.loader import Model
from dyolo_training.quantisation.calibration import validate_scores
from dyolo_training.quantisation.gptq import apply_gptq
from dyolo_training.quantisation.input_layer import quantise_input_layer

logger = logging.getLogger(__name__)

# Gates and box decoding, which would gain no speed.
_FLOAT_LAYER_PATTERN = "/[^/]*$|.*/(adaption|fusion).*"
_FLOAT_OPERATIONS = ["Concat", "Exp", "Mul", "ReduceSum", "Sigmoid", "Softmax", "Sub"]


def write_int8_graph(model: Model, frames: Iterator[Image], frame_count: int) -> None:
    """Calibrate on `frame_count` of `frames`, validate on further ones and write `model.int8_graph_path`."""
    quantised_graph = quantise_graph(model.stored_graph, list(islice(frames, frame_count)))
    error = validate_scores(model.graph, quantised_graph, frames)
    with write_atomically(model.int8_graph_path) as temporary_path:
        temporary_path.write_bytes(quantised_graph)
    logger.info("Wrote %s, which changes the highest scores by %.1f%%", model.int8_graph_path, 100 * error)


def quantise_graph(graph: bytes, frames: list[Image]) -> bytes:
    """Return `graph` in INT8, calibrated on `frames`. A dynamic input size stays dynamic."""
    os.environ["NNCF_CI"] = "1"  # the only setting that disables NNCF's telemetry
    import_openvino()  # before NNCF imports it, which would send a telemetry event
    import nncf

    nncf.set_log_level(logging.ERROR)
    model = onnx.load_from_string(graph)
    fold_weights(model)
    fold_batch_norm(model)
    input_layer_name = next(node.name for node in model.graph.node if node.op_type == "Conv")
    quantised_model = nncf.quantize(
        model,
        nncf.Dataset([{"image": frame} for frame in frames]),
        preset=nncf.QuantizationPreset.MIXED,
        subset_size=len(frames),
        ignored_scope=nncf.Scope(
            [input_layer_name], patterns=[_FLOAT_LAYER_PATTERN], types=_FLOAT_OPERATIONS, validate=False
        ),
        advanced_parameters=nncf.AdvancedQuantizationParameters(
            # 7-bit weights, because sums of 8-bit products saturate on a CPU without VNNI.
            overflow_fix=nncf.OverflowFix.ENABLE,
            disable_bias_correction=True,  # `apply_gptq` replaces the biases
        ),
    )
    apply_gptq(quantised_model, model, frames)
    quantise_input_layer(quantised_model)
    return quantised_model.SerializeToString()
