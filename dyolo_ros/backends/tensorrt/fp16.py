"""Mixed-precision conversion: FP16 up to the last convolutions, and FP32 after them.

In a detector, the last convolutions are followed by the sigmoid of the scores and by box decoding,
where FP16 would have a resolution of half a pixel for coordinates from 512.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper, version_converter

from dyolo_ros.backends.onnx_editing import CONVOLUTION_OPS, fold_weights, replace_graph_body

_FP16_SUFFIX = "/as_fp16"
_QUANTISE_OP = "QuantizeLinear"
_MIN_FP16_QDQ_OPSET = 19  # the first opset whose Q/DQ nodes accept FP16


class Operation(NamedTuple):
    """An ONNX node or a TensorRT layer, with the names of its floating-point tensors."""

    is_convolution: bool  # also True for the quantisation of a convolution's input, whose output is INT8
    input_names: list[str]
    output_names: list[str]


def find_fp16_operations(operations: Sequence[Operation]) -> set[int]:
    """Return the indices in `operations` of the convolutions and of everything upstream of one."""
    producer_indices = {
        name: index for index, operation in enumerate(operations) for name in operation.output_names
    }
    pending_indices = [index for index, operation in enumerate(operations) if operation.is_convolution]
    fp16_indices = set()
    while pending_indices:
        index = pending_indices.pop()
        if index not in fp16_indices:
            fp16_indices.add(index)
            input_names = operations[index].input_names
            pending_indices += [producer_indices[name] for name in input_names if name in producer_indices]
    return fp16_indices


def convert_to_fp16(model: onnx.ModelProto) -> None:
    """Convert `model` in place, after `fold_weights`. Its input and output types do not change."""
    opset = next(entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx"))
    if opset < _MIN_FP16_QDQ_OPSET and any(node.op_type == _QUANTISE_OP for node in model.graph.node):
        opset = _MIN_FP16_QDQ_OPSET
        model.CopyFrom(version_converter.convert_version(model, opset))
        fold_weights(model)
    graph = model.graph
    tensor_types = _infer_tensor_types(model)
    operations = [_convert_node_to_operation(node, tensor_types, opset) for node in graph.node]
    fp16_indices = find_fp16_operations(operations)
    fp32_weights = [weight for weight in graph.initializer if weight.data_type == TensorProto.FLOAT]
    # Create every tensor in both precisions. `replace_graph_body` then removes the unused ones.
    nodes = _make_fp16_casts([value_info.name for value_info in graph.input])
    for index, (node, operation) in enumerate(zip(graph.node, operations, strict=True)):
        if index in fp16_indices:
            nodes += _convert_node_to_fp16(node, operation)
        elif node.op_type == "Cast" and tensor_types.get(node.input[0]) == TensorProto.UINT8:
            nodes += [node, _make_cast(node.input[0], node.output[0] + _FP16_SUFFIX, TensorProto.FLOAT16)]
        else:
            nodes += [node, *_make_fp16_casts(node.output)]
    replace_graph_body(graph, nodes, [*graph.initializer, *map(_convert_weight_to_fp16, fp32_weights)])


def _infer_tensor_types(model: onnx.ModelProto) -> dict[str, int]:
    graph = onnx.shape_inference.infer_shapes(model).graph
    value_infos = [*graph.input, *graph.value_info, *graph.output]
    tensor_types = {value_info.name: value_info.type.tensor_type.elem_type for value_info in value_infos}
    return tensor_types | {weight.name: weight.data_type for weight in graph.initializer}


def _convert_node_to_operation(node: onnx.NodeProto, tensor_types: dict[str, int], opset: int) -> Operation:
    """List the FP32 tensors of `node` that have its output's type constraint, if that allows FP16.

    This excludes, for example, the scales of Resize, and operators whose type is set by an attribute.
    """
    if node.op_type == _QUANTISE_OP:
        return Operation(True, list(node.input[:2]), [])
    unconvertible_operation = Operation(False, [], [])
    has_fp32_output = tensor_types.get(node.output[0]) == TensorProto.FLOAT
    if not has_fp32_output or not onnx.defs.has(node.op_type, opset, node.domain):
        return unconvertible_operation
    schema = onnx.defs.get_schema(node.op_type, opset, node.domain)
    type_constraint = schema.outputs[0].type_str

    def filter_by_constraint(
        names: Sequence[str], parameters: Sequence[onnx.defs.OpSchema.FormalParameter]
    ) -> list[str]:
        last_index = len(parameters) - 1  # a variadic parameter applies to all remaining tensors
        return [
            name
            for index, name in enumerate(names)
            if name and parameters[min(index, last_index)].type_str == type_constraint
        ]

    input_names = filter_by_constraint(node.input, schema.inputs)
    has_subgraph = any(attribute.HasField("g") for attribute in node.attribute)
    if not input_names or has_subgraph or "tensor(float16)" not in schema.outputs[0].types:
        return unconvertible_operation
    output_names = filter_by_constraint(node.output, schema.outputs)
    return Operation(node.op_type in CONVOLUTION_OPS, input_names, output_names)


def _convert_node_to_fp16(node: onnx.NodeProto, operation: Operation) -> list[onnx.NodeProto]:
    """Return an FP16 copy of `node`, followed by the casts that restore its FP32 outputs."""
    input_names, output_names = operation.input_names, operation.output_names
    fp16_node = onnx.NodeProto()
    fp16_node.CopyFrom(node)
    fp16_node.input[:] = [name + _FP16_SUFFIX if name in input_names else name for name in node.input]
    fp16_node.output[:] = [name + _FP16_SUFFIX if name in output_names else name for name in node.output]
    return [fp16_node, *(_make_cast(name + _FP16_SUFFIX, name, TensorProto.FLOAT) for name in output_names)]


def _convert_weight_to_fp16(weight: TensorProto) -> TensorProto:
    with np.errstate(over="ignore"):  # an infinite weight fails validation, and the engine falls back to FP32
        return numpy_helper.from_array(
            numpy_helper.to_array(weight).astype(np.float16), weight.name + _FP16_SUFFIX
        )


def _make_fp16_casts(tensor_names: Sequence[str]) -> list[onnx.NodeProto]:
    return [_make_cast(name, name + _FP16_SUFFIX, TensorProto.FLOAT16) for name in tensor_names]


def _make_cast(input_name: str, output_name: str, data_type: int) -> onnx.NodeProto:
    return helper.make_node("Cast", [input_name], [output_name], name=f"cast_to/{output_name}", to=data_type)
