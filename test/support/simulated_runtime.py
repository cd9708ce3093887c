"""The runtime phase of the simulated TensorRT: loading a plan and running it."""

import enum

import numpy as np
import onnx
from support.onnx_graphs import evaluate_graph

TensorIOMode = enum.Enum("TensorIOMode", ["INPUT", "OUTPUT"])


class _NativeObject:
    def __init__(self, library, plan=None):
        self.library, self.cuda, self.plan = library, library.cuda, plan
        self.addresses = {}
        if plan:
            graph = onnx.load_from_string(plan).graph
            self.tensors = {value.name: value for value in (*graph.input, *graph.output)}
            self.is_fp16 = any(
                node.op_type == "Cast" and node.attribute[0].i == onnx.TensorProto.FLOAT16
                for node in graph.node
            )

    def __del__(self):
        self.cuda.calls.append(f"delete{type(self).__name__}")


class _Runtime(_NativeObject):
    def deserialize_cuda_engine(self, plan):
        self.library.load_failure_count -= 1
        return None if self.library.load_failure_count >= 0 else _Engine(self.library, plan)


class _Engine(_NativeObject):
    num_io_tensors = 2

    def get_tensor_name(self, index):
        return list(self.tensors)[index]

    def get_tensor_mode(self, name):
        return TensorIOMode(1 + list(self.tensors).index(name))

    def get_tensor_shape(self, name):
        return [dim.dim_value for dim in self.tensors[name].type.tensor_type.shape.dim]

    def get_tensor_dtype(self, name):
        return self.tensors[name].type.tensor_type.elem_type

    def create_execution_context(self):
        return _Context(self.library, self.plan)


class _Context(_NativeObject):
    def set_tensor_address(self, name, address):
        self.addresses[name] = address
        return True

    def execute_async_v3(self, _stream):
        library, plan, is_fp16 = self.library, self.plan, self.is_fp16
        if self.cuda.captured_operations is not None and library.capture_behaviour != "succeeds":
            return library.capture_behaviour != "fails"
        input_array, output_array = (
            self.cuda.get_array(self.addresses[name], value_info) for name, value_info in self.tensors.items()
        )

        def run_inference():
            np.copyto(output_array, library.corrupt_output(evaluate_graph(plan, input_array), is_fp16))

        self.cuda.enqueue_operation(run_inference)
        return True


def create_runtime(library):
    return _Runtime(library)
