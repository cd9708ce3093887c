"""Fakes of CUDA and TensorRT in host memory. They test the calling code, not NVIDIA's libraries.

Operations are queued and run only on synchronisation, so a missing synchronisation gives a wrong output.
"""

import contextlib
import ctypes
import enum
from types import SimpleNamespace

import numpy as np
import onnx
from support import simulated_builder, simulated_runtime

CudaStatus = enum.IntEnum("CudaStatus", {"cudaSuccess": 0, "cudaErrorUnknown": 999})


class SimulatedCuda:
    """A fake `cuda.bindings.runtime`. Each function named in `failing_functions` returns an error status."""

    def __init__(self, cudart):
        self.cudart = cudart  # without a driver, the real bindings only validate a call's arguments
        self.device_name = b"Simulated GPU"
        self.capability = (8, 7)
        self.failing_functions = set()
        self.calls = []
        self.live_resources = {}
        self.queue = []
        self.captured_operations = None

    def __getattr__(self, name):
        attribute = getattr(self.cudart, name)
        if not hasattr(SimulatedCuda, f"_{name}"):
            assert not callable(attribute) or isinstance(attribute, type), f"{name} is not simulated"
            return attribute

        def call_function(*args):
            with contextlib.suppress(RuntimeError):  # some releases raise this without a driver
                attribute(*args)
            self.calls.append(name)
            value = None if name in self.failing_functions else getattr(self, f"_{name}")(*args)
            return CudaStatus(999 if name in self.failing_functions else 0), value

        call_function.__name__ = name
        return call_function

    def enqueue_operation(self, operation):
        (self.queue if self.captured_operations is None else self.captured_operations).append(operation)

    def get_array(self, address, value_info):
        tensor_type = value_info.type.tensor_type
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor_type.elem_type)
        return (
            self.live_resources[address].view(dtype).reshape([dim.dim_value for dim in tensor_type.shape.dim])
        )

    def _register_resource(self, resource):
        self.live_resources[id(resource)] = resource
        return id(resource)

    def _release_resource(self, handle):
        del self.live_resources[handle]

    def _allocate_memory(self, size):
        memory = np.full(size, 0xFF, np.uint8)
        self.live_resources[memory.ctypes.data] = memory
        return memory.ctypes.data

    def _ignore_call(self, *_):
        pass

    _cudaMalloc = _cudaMallocHost = _allocate_memory
    _cudaFree = _cudaFreeHost = _cudaStreamDestroy = _cudaGraphDestroy = _cudaGraphExecDestroy = (
        _release_resource
    )
    _cudaSetDevice = _cudaGetLastError = _ignore_call

    def _cudaGetDeviceCount(self):
        return 1

    def _cudaDriverGetVersion(self):
        return 13000

    def _cudaGetDeviceProperties(self, _device):
        return SimpleNamespace(name=self.device_name, major=self.capability[0], minor=self.capability[1])

    def _cudaStreamCreateWithFlags(self, _flags):
        return self._register_resource(object())

    def _cudaMemcpyAsync(self, destination, source, size, _kind, _stream):
        assert self.live_resources[destination].nbytes == self.live_resources[source].nbytes == size
        self.enqueue_operation(lambda: ctypes.memmove(destination, source, size))

    def _cudaStreamSynchronize(self, _stream):
        assert self.captured_operations is None
        while self.queue:
            self.queue.pop(0)()

    def _cudaStreamBeginCapture(self, _stream, _mode):
        self.captured_operations = []

    def _cudaStreamEndCapture(self, _stream):
        operations, self.captured_operations = self.captured_operations, None
        return self._register_resource(operations)

    def _cudaGraphInstantiate(self, graph, _flags):
        return self._register_resource(list(self.live_resources[graph]))

    def _cudaGraphLaunch(self, graph, _stream):
        self.queue += self.live_resources[graph]


class SimulatedTensorRt:
    """A fake `tensorrt` of the release in `__version__`. A plan is an ONNX graph with explicit types."""

    DataType = onnx.TensorProto
    LayerType = SimpleNamespace(CONVOLUTION="Conv", DECONVOLUTION="ConvTranspose", QUANTIZE="QuantizeLinear")
    MemoryPoolType = SimpleNamespace(WORKSPACE=0)
    ComputeCapability = SimpleNamespace(CURRENT="current")  # only TensorRT-RTX has this
    TensorIOMode = simulated_runtime.TensorIOMode
    ILogger = SimpleNamespace(Severity=SimpleNamespace(ERROR=1))
    INetworkDefinition = ILayer = ITensor = object
    nptype = staticmethod(onnx.helper.tensor_dtype_to_np_dtype)

    def __init__(self, cuda):
        self.__name__, self.__version__ = "tensorrt", "11.0.0"
        self.cuda = cuda
        self.built_plans = []
        self.build_configs = []
        self.accepts_config = lambda config: True
        self.load_failure_count = 0
        self.corrupt_output = lambda output, is_fp16: output
        self.capture_behaviour = "succeeds"  # or "fails", or "records nothing"

    def Logger(self, _severity):
        return object()

    @property
    def BuilderFlag(self):
        return simulated_builder.get_builder_flags(self.__version__)

    @property
    def NetworkDefinitionCreationFlag(self):
        return simulated_builder.get_network_flags(self.__version__)

    def OnnxParser(self, network, _logger):
        return SimpleNamespace(parse=network.parse_graph, num_errors=0)

    def Builder(self, _logger):
        return SimpleNamespace(
            create_network=lambda flags: simulated_builder.Network(self.__version__, flags),
            create_builder_config=simulated_builder.BuilderConfig,
            build_serialized_network=self._build_plan,
        )

    def _build_plan(self, network, config):
        self.build_configs.append(config)
        plan = network.build_plan(config) if self.accepts_config(config) else None
        if plan:
            self.built_plans.append(plan)
        return plan

    def Runtime(self, _logger):
        return simulated_runtime.create_runtime(self)
