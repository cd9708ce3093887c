"""Small ONNX graphs for tests, and an evaluator that applies real FP16 rounding."""

import numpy as np
import onnx
import onnx.parser
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

from dyolo_ros.backends.openvino import OpenVinoRunner

MODEL_HEADER = '<ir_version: 8, opset_import: ["": 17]>'
TINY_DETECTOR_SCALES = {"features": 1 / 127, "head": 0.03}  # for `make_tiny_detector`


def parse_model(text, **weights):
    """Parse `text` in ONNX's textual syntax, and add `weights` as initializers."""
    model = onnx.parser.parse_model(MODEL_HEADER + text)
    model.graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in weights.items())
    return model


def make_tiny_detector(seed=0):
    """Build a detector like the shipped ones: uint8 input, cast FP16 weights and large box coordinates."""
    rng = np.random.default_rng(seed)
    model = parse_model(
        """tiny (uint8[1, 32, 48, 3] image) => (float[1, 6, 96] output) {
            pixels = Cast<to = 1>(image)
            nchw = Transpose<perm = [0, 3, 1, 2]>(pixels)
            max_value = Constant<value = float {255}>()
            normalised = Div(nchw, max_value)
            w1 = Cast<to = 1>(fp16_w1)
            w2 = Cast<to = 1>(fp16_w2)
            bias = Cast<to = 1>(fp16_bias)
            features = Conv<strides = [8, 8]>(normalised, w1)
            activations = Relu(features)
            resize_scales = Constant<value = float[4] {1, 1, 2, 2}>()
            upsampled = Resize<mode = "nearest">(activations, , resize_scales)
            head = Conv(upsampled, w2, bias)
            shape = Constant<value = int64[3] {1, 6, 96}>()
            rows = Reshape(head, shape)
            sizes = Constant<value = int64[2] {4, 2}>()
            offsets, logits = Split<axis = 1>(rows, sizes)
            boxes = Add(offsets, anchors)
            scores = Sigmoid(logits)
            output = Concat<axis = 1>(boxes, scores)
        }""",
        fp16_w1=rng.normal(0, 0.1, (8, 3, 8, 8)).astype(np.float16),
        fp16_w2=rng.normal(0, 0.5, (6, 8, 1, 1)).astype(np.float16),
        fp16_bias=np.array([0, 0, 0, 0, -7, -9], np.float16),
        anchors=np.array([600.1, 300.1, 20, 40], np.float32).reshape(1, 4, 1),
    )
    return model.SerializeToString()


def evaluate_graph(graph, tensor):
    """Run `graph` on `tensor` with each tensor in its declared type, like a GPU and unlike CPU runtimes."""
    model = onnx.load_from_string(graph)
    with np.errstate(all="ignore"):
        evaluator = ReferenceEvaluator(model, new_ops=[Conv, MaxPool, Resize])
        return evaluator.run(None, {model.graph.input[0].name: tensor})[0]


class _OpenVinoOperator(OpRun):
    """A replacement for a slow reference operator. Like a tensor core, it sums in FP32 and then rounds."""

    op_domain = ""

    def _run(self, tensor, *other_inputs, **_attributes):
        node = self.onnx_node
        weights = [
            numpy_helper.from_array(value.astype(np.float32) if value.dtype == np.float16 else value, name)
            for name, value in zip(node.input[1:], other_inputs, strict=True)
            if name
        ]
        model = parse_model("one () => () {}")
        model.graph.node.append(node)
        model.graph.initializer.extend(weights)
        model.graph.input.append(helper.make_tensor_value_info(node.input[0], 1, tensor.shape))
        model.graph.output.append(helper.make_tensor_value_info(node.output[0], 1, None))
        runner = OpenVinoRunner(model.SerializeToString(), fp32=True)
        return (runner(tensor.astype(np.float32)).astype(tensor.dtype),)


class Conv(_OpenVinoOperator):
    pass


class MaxPool(_OpenVinoOperator):
    pass


class Resize(_OpenVinoOperator):
    pass
