"""Validation of an engine whose graph ranks its detections, so that rounding changes their order."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from support.detectors import write_model

from dyolo_ros.backends.onnx_editing import OnnxGraphBuilder
from dyolo_ros.backends.tensorrt.validation import EngineValidator
from dyolo_ros.errors import BackendError

RNG = np.random.default_rng(0)
DETECTIONS = np.concatenate([RNG.uniform(20, 600, (1, 4, 100)), RNG.uniform(0, 1, (1, 2, 100))], 1).astype(
    "f4"
)


@pytest.fixture
def validator(tmp_path):
    builder = OnnxGraphBuilder("n")
    pixels = builder.add_node("Flatten", builder.add_node("Cast", "image", to=TensorProto.FLOAT))
    builder.nodes.append(
        helper.make_node("TopK", [pixels, builder.add_node("Identity", [1])], ["top", "index"])
    )
    builder.add_node("Add", DETECTIONS, builder.add_node("Mul", "top", np.float32(1e-20)), output="output")
    input_info = helper.make_tensor_value_info("image", TensorProto.UINT8, [1, 8, 8, 3])
    path = write_model(tmp_path / "m.onnx", builder, input_info, {"output": DETECTIONS.shape})
    return EngineValidator(path.read_bytes())


@pytest.mark.parametrize(
    ("row_factors", "is_valid"),
    [([1.001] * 6, True), ([1, 1, 1, 1, 0, 0], False), ([1.2, 1, 1, 1, 1, 1], False), ([np.nan] * 6, False)],
)
def test_only_the_order_and_a_few_replaced_detections_are_tolerated(validator, row_factors, is_valid):
    output = DETECTIONS[..., ::-1] * np.float32(row_factors)[:, None]
    output[..., :5] *= 0.5
    if is_valid:
        validator.validate_engine(lambda _: output)
    else:
        with pytest.raises(BackendError, match="does not match the CPU reference"):
            validator.validate_engine(lambda _: output)
