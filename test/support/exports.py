"""Small ONNX graphs with the inputs, outputs and metadata of other tools' exports."""

import numpy as np
from onnx import TensorProto, helper
from support.detectors import INPUT_SIZE, write_model

from dyolo_ros.backends.onnx_editing import OnnxGraphBuilder

CLASS_NAMES_LITERAL = "{1: 'tram', 0: 'deer'}"
CELL_COUNT = 12 * 20 + 6 * 10 + 3 * 5


def write_export(
    path,
    output,
    *,
    full_scale=1.0,
    red_channel=0,
    shape=(1, 3, *INPUT_SIZE),
    extra_output_shapes=(),
    convolution_gain=None,
    **metadata_props,
):
    """Write a third-party export that outputs `output`, to test the preprocessing that is added to it.

    Its scores are 0 unless the maximum of channel `red_channel` in the top left corner is `full_scale`.
    With `convolution_gain`, it has a convolution that multiplies the mean of the channels by that value.
    """
    builder, output = OnnxGraphBuilder("n"), np.asarray(output, np.float32)[None]
    corner = builder.add_node("Slice", "images", [red_channel, 0, 0], [red_channel + 1, 8, 8], [1, 2, 3])
    max_red = builder.add_node("ReduceMax", corner, keepdims=0)
    error = builder.add_node("Abs", builder.add_node("Sub", max_red, np.float32(full_scale)))
    is_input_correct = builder.add_node("Less", error, np.float32(0.02))
    score_factor = builder.add_node("Cast", is_input_correct, to=TensorProto.FLOAT)
    if convolution_gain:
        features = builder.add_node("Conv", "images", np.full((1, 3, 1, 1), convolution_gain / 3, np.float32))
        mean_feature = builder.add_node("ReduceMean", features, keepdims=0)
        score_factor = builder.add_node(
            "Add", score_factor, builder.add_node("Mul", mean_feature, np.float32(1e-20))
        )
    is_score = (output > 0.7) & (output < 1)
    scores = builder.add_node("Mul", output * is_score, score_factor)
    builder.add_node("Add", output * ~is_score, scores, output="output")
    output_shapes = {"output": output.shape}
    for index, extra_shape in enumerate(extra_output_shapes):
        name = builder.add_node("Expand", score_factor, extra_shape, output=f"extra{index}")
        output_shapes[name] = extra_shape
    input_info = helper.make_tensor_value_info("images", TensorProto.FLOAT, shape)
    return write_model(path, builder, input_info, output_shapes, **metadata_props)
