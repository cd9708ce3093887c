"""CUDA buffers, stream and graph replay for the GPU backend. This module does not require TensorRT."""

import ctypes
import importlib
import logging
import weakref
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.backends.runner import format_single_line
from dyolo_ros.errors import BackendError

logger = logging.getLogger(__name__)

_DEVICE_INDEX = 0  # the first device in CUDA_VISIBLE_DEVICES


class Gpu(NamedTuple):
    """The properties of a GPU. Its `repr` is part of the cache key, so a rename rebuilds every engine."""

    name: str
    capability: str  # the compute capability, as "major.minor"
    driver: int  # the newest CUDA version that the driver supports, as 1000 * major + 10 * minor


def find_gpu() -> Gpu:
    """Return the GPU's properties. Call this before using TensorRT, which crashes without a driver.

    Raises:
        BackendError: CUDA has no usable GPU. The message gives the fix.
    """
    cudart = _import_cudart()
    try:
        _call_cuda(cudart.cudaGetDeviceCount)
        properties = _call_cuda(cudart.cudaGetDeviceProperties, _DEVICE_INDEX)
        driver_version = _call_cuda(cudart.cudaDriverGetVersion)
    except RuntimeError as error:  # a BackendError, or the bindings' error when they cannot load the driver
        raise BackendError(
            f"CUDA cannot use a GPU ({format_single_line(error)}): check that nvidia-smi works, "
            "and use cuda-bindings 12 with drivers older than 580"
        ) from error
    return Gpu(properties.name.decode(), f"{properties.major}.{properties.minor}", driver_version)


class CudaStreamExecutor:
    """A CUDA stream that uploads `host_input`, runs kernels, and downloads the result to `host_output`.

    All memory is allocated once, and the host buffers are pinned. An `enqueue_kernels` callback must
    enqueue on `stream`, read from `device_input` and write to `device_output`.

    Args:
        input_template: An array with the input's shape and dtype.
        output_template: An array with the output's shape and dtype.
    """

    def __init__(self, input_template: NDArray[Any], output_template: NDArray[Any]) -> None:
        self._cudart = cudart = _import_cudart()
        self._graph_exec: Any = None
        _call_cuda(cudart.cudaSetDevice, _DEVICE_INDEX)
        with ExitStack() as resources:
            self.stream = int(_call_cuda(cudart.cudaStreamCreateWithFlags, cudart.cudaStreamNonBlocking))
            resources.callback(cudart.cudaStreamDestroy, self.stream)
            self.device_input = int(_call_cuda(cudart.cudaMalloc, input_template.nbytes))
            resources.callback(cudart.cudaFree, self.device_input)
            self.device_output = int(_call_cuda(cudart.cudaMalloc, output_template.nbytes))
            resources.callback(cudart.cudaFree, self.device_output)
            self.host_input, self.host_output = map(
                self._allocate_pinned_array, (input_template, output_template)
            )
            self._resources = resources.pop_all()

    @property
    def has_cuda_graph(self) -> bool:
        return self._graph_exec is not None

    def run_kernels(self, enqueue_kernels: Callable[[], None]) -> None:
        """Upload, run and download, then synchronise. A captured CUDA graph replaces `enqueue_kernels`."""
        _call_cuda(self._cudart.cudaSetDevice, _DEVICE_INDEX)  # the current device is per thread
        if self.has_cuda_graph:
            _call_cuda(self._cudart.cudaGraphLaunch, self._graph_exec, self.stream)
        else:
            self._enqueue_copies_and_kernels(enqueue_kernels)
        _call_cuda(self._cudart.cudaStreamSynchronize, self.stream)

    def capture_cuda_graph(self, enqueue_kernels: Callable[[], None]) -> None:
        """Capture the copies and `enqueue_kernels` as a CUDA graph, or log a warning if that fails.

        Call `run_kernels` at least once before this method.
        """
        cudart = self._cudart
        try:
            with ExitStack() as cleanup:
                # Thread-local mode, so that another thread's CUDA calls cannot invalidate the capture.
                capture_mode = cudart.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
                _call_cuda(cudart.cudaStreamBeginCapture, self.stream, capture_mode)
                try:
                    self._enqueue_copies_and_kernels(enqueue_kernels)
                finally:
                    cuda_graph = _call_cuda(cudart.cudaStreamEndCapture, self.stream)
                    cleanup.callback(cudart.cudaGraphDestroy, cuda_graph)
                self._graph_exec = _call_cuda(cudart.cudaGraphInstantiate, cuda_graph, 0)
        except BackendError as error:
            cudart.cudaGetLastError()  # clears the error, which the next launch would report again
            logger.warning("Running without a CUDA graph, which is slightly slower: %s", error)

    def destroy_cuda_graph(self) -> None:
        """Synchronise the stream and destroy any CUDA graph. The kernels' resources may then be freed."""
        self._cudart.cudaStreamSynchronize(self.stream)
        if self.has_cuda_graph:
            self._cudart.cudaGraphExecDestroy(self._graph_exec)
            self._graph_exec = None

    def close(self) -> None:
        """Release all resources. Call it once. It ignores CUDA errors, so it works after a GPU failure."""
        self.destroy_cuda_graph()
        self._resources.close()
        del self.host_input, self.host_output

    def _enqueue_copies_and_kernels(self, enqueue_kernels: Callable[[], None]) -> None:
        memcpy, directions = self._cudart.cudaMemcpyAsync, self._cudart.cudaMemcpyKind
        to_device, to_host = directions.cudaMemcpyHostToDevice, directions.cudaMemcpyDeviceToHost
        # No local variable refers to a pinned array, because a traceback would keep it allocated.
        input_address, input_bytes = self.host_input.ctypes.data, self.host_input.nbytes
        output_address, output_bytes = self.host_output.ctypes.data, self.host_output.nbytes
        _call_cuda(memcpy, self.device_input, input_address, input_bytes, to_device, self.stream)
        enqueue_kernels()
        _call_cuda(memcpy, output_address, self.device_output, output_bytes, to_host, self.stream)

    def _allocate_pinned_array(self, template: NDArray[Any]) -> NDArray[Any]:
        """Allocate a pinned host array with the shape and dtype of `template`.

        The memory is freed with its last view, so an output that outlives `close` is not a dangling pointer.
        """
        address = int(_call_cuda(self._cudart.cudaMallocHost, template.nbytes))
        buffer: Any = (ctypes.c_byte * template.nbytes).from_address(address)
        weakref.finalize(buffer, self._cudart.cudaFreeHost, address).atexit = False
        return np.frombuffer(buffer, template.dtype).reshape(template.shape)


def _import_cudart() -> Any:
    try:
        return importlib.import_module("cuda.bindings.runtime")
    except ImportError as error:
        raise BackendError(
            f"cannot import CUDA's Python bindings ({format_single_line(error)}): "
            "pip install 'cuda-bindings==12.*', or 13.* for drivers from 580"
        ) from error


def _call_cuda(function: Callable[..., tuple[Any, ...]], *args: Any) -> Any:
    """Call a CUDA runtime `function` and return its value, if any. Raise BackendError for an error status."""
    status, *values = function(*args)
    if int(status):
        raise BackendError(f"{function.__name__} failed with {status.name}")
    return values[0] if values else None
