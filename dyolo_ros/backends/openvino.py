"""The OpenVINO CPU backend. It also computes the reference outputs that validate TensorRT engines."""

import importlib
import io
import logging
import platform
import sys
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.backends.cache import CacheEntry
from dyolo_ros.backends.runner import TensorShape, format_single_line, validate_input_tensor
from dyolo_ros.errors import BackendError, ModelError

logger = logging.getLogger(__name__)

_CONVERTER_MODULE = "openvino.tools.ovc"


def import_openvino() -> Any:
    """Import OpenVINO's runtime without its model converter, which sends a telemetry event on import."""
    if "openvino" in sys.modules:
        return importlib.import_module("openvino")
    sys.modules[_CONVERTER_MODULE] = None  # type: ignore[assignment]  # OpenVINO ignores the ImportError
    try:
        openvino = importlib.import_module("openvino")
    except ImportError as error:
        raise BackendError(
            f"cannot import OpenVINO ({format_single_line(error)}): pip install openvino"
        ) from error
    finally:
        del sys.modules[_CONVERTER_MODULE]
    vars(openvino).setdefault("convert_model", _convert_model)
    return openvino


def _convert_model(*args: Any, **kwargs: Any) -> Any:
    """Import the converter on first use, so that other code can still call `openvino.convert_model`."""
    return importlib.import_module(_CONVERTER_MODULE).convert_model(*args, **kwargs)


@cache
def get_core() -> Any:
    """Return the process's only `openvino.Core`.

    Each one installs an alternate signal stack, and restores the previous one when it is destroyed. After
    two are destroyed in their order of creation, that stack is unmapped, and any signal causes a segfault.
    """
    return import_openvino().Core()


def is_arm_cpu() -> bool:
    """Return whether the CPU architecture is 64-bit Arm."""
    return platform.machine().lower() in ("aarch64", "arm64")


def compute_outputs(graph: bytes) -> tuple[NDArray[Any], ...]:
    """Return all outputs of the static `graph` for an input of zeros, computed in FP32 without the cache.

    Raises:
        ModelError: OpenVINO cannot compile or run `graph`.
    """
    core = get_core()
    try:
        compiled_model = core.compile_model(
            core.read_model(graph), "CPU", {"INFERENCE_PRECISION_HINT": "f32"}
        )
        request = compiled_model.create_infer_request()
        request.get_input_tensor().data.fill(0)
        return tuple(request.infer().to_tuple())
    except RuntimeError as error:
        raise ModelError(f"OpenVINO cannot run the model: {format_single_line(error)}") from error


def _get_precision(compiled_model: Any) -> str:
    """Return "int8" if any convolution of `compiled_model` runs in INT8, or else its floating-point type."""
    for layer in compiled_model.get_runtime_model().get_ops():
        runtime_info = layer.get_rt_info()
        is_convolution = runtime_info["layerType"].value == "Convolution"
        if is_convolution and runtime_info["runtimePrecision"].value in ("u8", "i8"):
            return "int8"
    type_name = compiled_model.get_property("INFERENCE_PRECISION_HINT").get_type_name()
    return {"f32": "fp32", "f16": "fp16"}.get(type_name, type_name)


class OpenVinoRunner:
    """A `Runner` on the CPU. It reads the input tensor without a copy, and reuses one output buffer.

    Args:
        graph: A serialized ONNX graph.
        input_shape: The input's shape, if it is dynamic in `graph`.
        fp32: Force FP32, instead of the fastest precision of an x86 CPU. Arm always uses FP32,
            because its FP16 default would also round the decoded boxes.

    Raises:
        ModelError: OpenVINO cannot compile `graph`, or `graph` has dynamic shapes.
    """

    backend = "openvino"
    runtime = "OpenVINO"

    def __init__(self, graph: bytes, input_shape: TensorShape | None = None, *, fp32: bool = False) -> None:
        self._openvino = import_openvino()
        self._core, self._graph, self._input_shape = get_core(), graph, input_shape
        # A pinned thread cannot migrate from a core that another node is using.
        self._config = {"ENABLE_CPU_PINNING": "NO"}
        if fp32 or is_arm_cpu():
            self._config["INFERENCE_PRECISION_HINT"] = "f32"
        self.device = self._core.get_property("CPU", "FULL_DEVICE_NAME").strip()
        compiled_model = self.compile_model({"PERFORMANCE_HINT": "LATENCY"})
        for port in (*compiled_model.inputs, *compiled_model.outputs):
            if (shape := port.get_partial_shape()).is_dynamic:
                raise ModelError(
                    f"expected static input and output shapes, got {shape}: "
                    "export the model with a static size and without NMS"
                )
        self.precision = _get_precision(compiled_model)
        self._infer_request = compiled_model.create_infer_request()
        self.input: NDArray[Any] = self._infer_request.get_input_tensor().data
        self._output: NDArray[Any] = self._infer_request.get_output_tensor().data

    def __call__(self, tensor: NDArray[Any]) -> NDArray[Any]:
        if self._infer_request is None:
            raise BackendError("the OpenVINO runner is closed")
        try:
            if tensor is not self.input:
                self._bind_input(tensor)
            self._infer_request.infer(share_outputs=True)
        except RuntimeError as error:
            raise BackendError(f"OpenVINO inference failed: {format_single_line(error)}") from error
        return self._output

    def close(self) -> None:
        self._infer_request = None

    def _bind_input(self, tensor: NDArray[Any]) -> None:
        validate_input_tensor(tensor, self.input)
        # This copies only a tensor that is not contiguous, aligned and writable.
        shared_array = np.require(tensor, requirements=["C", "A", "W"])
        self._infer_request.set_input_tensor(self._openvino.Tensor(shared_array, shared_memory=True))
        self.input = shared_array

    def compile_model(self, performance_config: dict[str, str]) -> Any:
        """Return the graph compiled with the properties `performance_config`, from the cache if possible."""
        core, graph, config = self._core, self._graph, performance_config | self._config
        cpu_capabilities = core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        target = (
            f"{self._openvino.get_version()} {self.device} {cpu_capabilities} {config} {self._input_shape}"
        )
        cache_entry = CacheEntry(graph, backend=self.backend, target=target)
        if (cached_model := cache_entry.read_content()) is not None:
            try:
                return core.import_model(io.BytesIO(cached_model), "CPU", config)
            except RuntimeError:
                logger.warning("OpenVINO rejected the cache file %s, which will be rebuilt", cache_entry.path)
        try:
            model = core.read_model(graph)
            if self._input_shape:
                model.reshape(list(self._input_shape))
            compiled_model = core.compile_model(model, "CPU", config)
        except RuntimeError as error:
            raise ModelError(f"OpenVINO cannot compile the model: {format_single_line(error)}") from error
        export_buffer = io.BytesIO()
        compiled_model.export_model(export_buffer)
        cache_entry.write_content(export_buffer.getvalue())
        return compiled_model
