"""Rewriting of a traced graph to the operators that TensorRT 8.6 and OpenVINO both accept."""

import onnx
from onnx import helper, numpy_helper

from dyolo_ros.backends.onnx_editing import replace_graph_body

OPSET = 17  # the newest that TensorRT 8.6, in JetPack 6.0, supports
_IR_VERSION = 8

# Attributes that opset 18 added. An export only uses their defaults, or for Split equal parts.
_NEW_ATTRIBUTES = {"Resize": ("antialias", "keep_aspect_ratio_policy"), "Split": ("num_outputs",)}


def make_graph_portable(model: onnx.ModelProto) -> None:
    """Convert `model` from opset 18 to `OPSET` in place, and make its pooling valid at every input size.

    ONNX's version converter has no adapters from opset 18 for Resize and Split.
    """
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in model.graph.node:
        attributes = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
        for name in _NEW_ATTRIBUTES.get(node.op_type, ()):
            attributes.pop(name, None)
        if node.op_type.startswith("Reduce") and node.op_type != "ReduceSum":
            attributes.pop("noop_with_empty_axes", None)
            if node.input[1:]:
                attributes["axes"] = numpy_helper.to_array(constants[node.input.pop()]).tolist()
        if node.op_type == "AveragePool" and attributes.pop("ceil_mode", 0):
            # OpenVINO rejects a window that is larger than the feature map. Uncounted padding is equivalent.
            attributes["pads"] = [0, 0, *(stride - 1 for stride in attributes["strides"])]
        del node.attribute[:]
        node.attribute.extend(helper.make_attribute(name, value) for name, value in attributes.items())
    del model.opset_import[:]
    model.opset_import.append(helper.make_opsetid("", OPSET))
    model.ir_version = _IR_VERSION
    replace_graph_body(model.graph, list(model.graph.node), constants.values())
