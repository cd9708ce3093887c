"""A small detector with a dynamic input size and a known output."""

import numpy as np
from onnx import TensorProto, helper
from support.detectors import write_model

from dyolo_ros.backends.onnx_editing import OnnxGraphBuilder
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.model_files.metadata import Metadata

NATIVE_SIZE = ImageSize(height=96, width=160)


def write_dynamic_detector(path):
    """Write a detector that outputs one car around the red pixels, with the score (input height) / 200."""
    builder = OnnxGraphBuilder("n")
    add_node = builder.add_node
    shape = add_node("Cast", add_node("Shape", "image"), to=TensorProto.FLOAT)
    red_channel = add_node("Gather", add_node("Cast", "image", to=TensorProto.FLOAT), [2], axis=3)
    mask = add_node("Cast", add_node("Greater", red_channel, np.float32(200)), to=TensorProto.FLOAT)
    centres, extents = [], []
    for reduced_axis, kept_axis in ((1, 2), (2, 1)):
        projection = add_node("Reshape", add_node("ReduceMax", mask, axes=[reduced_axis]), [1, 1, -1])
        extents.append(add_node("ReduceSum", projection, [2]))
        pixel_centres = add_node(
            "Range", np.float32(0.5), add_node("Gather", shape, kept_axis), np.float32(1)
        )
        moment = add_node("ReduceSum", add_node("Mul", projection, pixel_centres), [2])
        centres.append(add_node("Div", moment, add_node("Max", extents[-1], np.float32(1))))
    score = add_node("Div", add_node("Gather", shape, 1), np.float32(200))
    output_name = add_node("Concat", *centres, *extents, add_node("Min", extents[0], score), axis=1)
    input_info = helper.make_tensor_value_info("image", TensorProto.UINT8, [1, "height", "width", 3])
    metadata = Metadata(
        kind="detector", input_size=NATIVE_SIZE, parameters=0, class_names=("car",), min_score=0.1
    )
    return write_model(path, builder, input_info, {output_name: [1, 5, "cells"]}, metadata)


def get_input_height(detections):
    """Return the height of the input size at which the dynamic detector found `detections`."""
    return round(float(detections.scores[0]) * 200)
