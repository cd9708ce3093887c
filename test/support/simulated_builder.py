"""The build phase of the simulated TensorRT, with the differences between releases 8.6, 10 and 11.

Up to release 10, builder flags select the precision. With the FP16 flag, this fake rounds the output of
every floating-point layer to FP16, unless the layer has an FP32 constraint and a flag enables constraints.
"""

from types import SimpleNamespace

import onnx
from onnx import TensorProto, helper, version_converter

_CONSTRAINT_FLAGS = {"OBEY_PRECISION_CONSTRAINTS", "PREFER_PRECISION_CONSTRAINTS"}


def get_builder_flags(version):
    names = ["FP16", "INT8", *_CONSTRAINT_FLAGS] if version.startswith(("8.", "10.")) else []
    return SimpleNamespace(**{name: name for name in names})


def get_network_flags(version):
    """Return the bit index of each network creation flag of the release `version`."""
    if version.startswith("8."):
        return SimpleNamespace(EXPLICIT_BATCH=0)
    if version.startswith("10."):
        return SimpleNamespace(EXPLICIT_BATCH=0, STRONGLY_TYPED=1)
    return SimpleNamespace(STRONGLY_TYPED=0)


class BuilderConfig:
    def __init__(self):
        self.flags, self.num_compute_capabilities, self.target = set(), 0, "default"

    def set_flag(self, flag):
        self.flags.add(flag)

    def set_memory_pool_limit(self, _pool, _byte_count):
        pass

    def set_compute_capability(self, target, index):
        self.target = target
        return index < self.num_compute_capabilities


class Network:
    """A network with one layer per ONNX node."""

    def __init__(self, version, creation_flags):
        self._version, self._creation_flags = version, creation_flags

    def parse_graph(self, serialized_graph):
        if self._version.startswith("8.") and not self._creation_flags & 1:
            return False  # the ONNX parser requires EXPLICIT_BATCH
        self._model = onnx.load_from_string(serialized_graph)
        graph = onnx.shape_inference.infer_shapes(self._model).graph
        value_infos = (*graph.input, *graph.value_info, *graph.output)
        data_types = {value.name: value.type.tensor_type.elem_type for value in value_infos}
        data_types |= {weight.name: weight.data_type for weight in graph.initializer}
        self._layers = [_Layer(node, data_types) for node in graph.node]
        self.num_layers, self.get_layer = len(self._layers), self._layers.__getitem__
        return True

    def build_plan(self, config):
        """Return the serialized graph that the engine computes, or None if `config` is invalid."""
        if not vars(get_builder_flags(self._version)):
            return self._model.SerializeToString()
        is_strongly_typed = self._creation_flags & 2
        is_quantised = any(layer.type == "QuantizeLinear" for layer in self._layers)
        if (is_strongly_typed and config.flags) or (is_quantised and "INT8" not in config.flags):
            return None
        nodes = []
        for layer in self._layers:
            nodes.append(layer.node)
            for index, tensor in enumerate(layer.outputs):
                is_float = tensor.dtype == TensorProto.FLOAT
                is_constrained = layer.precision == layer.output_types.get(index) == TensorProto.FLOAT
                if is_constrained and not is_float:
                    return None
                if (
                    is_float
                    and "FP16" in config.flags
                    and not (is_constrained and config.flags & _CONSTRAINT_FLAGS)
                ):
                    nodes += _round_output_to_fp16(layer.node, index)
        del self._model.graph.node[:]
        self._model.graph.node.extend(nodes)
        if is_quantised:  # ONNX's reference evaluator implements Q/DQ only from opset 19
            self._model = version_converter.convert_version(self._model, 19)
        return self._model.SerializeToString()


class _Layer:
    def __init__(self, node, data_types):
        def make_tensors(names):
            return [
                SimpleNamespace(name=name, dtype=data_types.get(name), is_shape_tensor=False)
                if name
                else None
                for name in names
            ]

        inputs, self.outputs = make_tensors(node.input), make_tensors(node.output)
        self.node, self.type = node, node.op_type
        self.num_inputs, self.get_input = len(inputs), inputs.__getitem__
        self.num_outputs, self.get_output = len(self.outputs), self.outputs.__getitem__
        self.precision, self.output_types = None, {}
        self.set_output_type = self.output_types.__setitem__


def _round_output_to_fp16(node, index):
    """Rename output `index` of `node`, and return the casts that round it and restore its name."""
    name = node.output[index]
    node.output[index] = f"{name}/exact"
    return [
        helper.make_node("Cast", [f"{name}/exact"], [f"{name}/half"], to=TensorProto.FLOAT16),
        helper.make_node("Cast", [f"{name}/half"], [name], to=TensorProto.FLOAT),
    ]
