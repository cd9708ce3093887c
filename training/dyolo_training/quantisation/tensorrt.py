"""Calibration of a detector's INT8 scales for TensorRT."""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np
import onnx

from dyolo_ros.backends.int8_scales import Int8Scales, write_scales
from dyolo_ros.backends.onnx_editing import OnnxGraphBuilder, append_nodes
from dyolo_ros.backends.openvino import OpenVinoRunner
from dyolo_ros.backends.tensorrt.qdq import INT8_MAX, expand_qdq_to_float_ops, insert_qdq_nodes
from dyolo_ros.imaging.image import Image
from dyolo_ros.model_files.loader import Model
from dyolo_training.quantisation.calibration import validate_scores

logger = logging.getLogger(__name__)

# After a ReLU, a symmetric scale is twice as coarse as OpenVINO's, so more layers stay in floating point.
_FLOAT_LAYER_PATTERN = ".*/(conv_stem|head/classes|head/sides|narrow|adaption|fusion).*"


def write_int8_scales(model: Model, frames: Iterator[Image], frame_count: int) -> None:
    """Calibrate on `frame_count` of `frames`, validate on further ones and write `model.int8_scales_path`."""
    scales = calibrate_scales(model.graph, islice(frames, frame_count))
    quantised_graph = expand_qdq_to_float_ops(insert_qdq_nodes(model.graph, scales))
    error = validate_scores(model.graph, quantised_graph, frames)
    write_scales(model.int8_scales_path, scales)
    logger.info("Wrote %s, which changes the highest scores by %.1f%%", model.int8_scales_path, 100 * error)


def calibrate_scales(graph: bytes, frames: Iterable[Image]) -> Int8Scales:
    """Return scales that cover the mean over `frames` of each input's maximum, which clips outliers."""
    model = onnx.load_from_string(graph)
    input_names = {
        node.output[0]: node.input[0]
        for node in model.graph.node
        if node.op_type == "Conv" and not re.fullmatch(_FLOAT_LAYER_PATTERN, node.name)
    }
    builder = OnnxGraphBuilder("calibration")
    maxima = [builder.add_node("ReduceMax", builder.add_node("Abs", name)) for name in input_names.values()]
    builder.add_node("Concat", *maxima, axis=0)
    append_nodes(model.graph, builder, None)
    runner = OpenVinoRunner(model.SerializeToString(), fp32=True)
    mean_maxima = np.mean([runner(frame).flatten() for frame in frames], axis=0)
    return {
        name: float(f"{maximum / INT8_MAX:.4g}")
        for name, maximum in zip(input_names, mean_maxima, strict=True)
        if maximum > 0
    }
