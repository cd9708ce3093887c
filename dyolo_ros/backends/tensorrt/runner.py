"""Inference with a serialized TensorRT engine."""

import logging
import threading
import weakref
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.backends.runner import validate_input_tensor
from dyolo_ros.backends.tensorrt.builder import RUNTIME_NAME, TENSORRT_LOGGER
from dyolo_ros.backends.tensorrt.cuda import CudaStreamExecutor
from dyolo_ros.backends.tensorrt.library import import_tensorrt
from dyolo_ros.backends.tensorrt.output_comparison import describe_output_mismatch, generate_test_inputs
from dyolo_ros.errors import BackendError

if TYPE_CHECKING:
    import tensorrt as trt
else:
    trt = import_tensorrt()

logger = logging.getLogger(__name__)

CLOSE_TIMEOUT_SECONDS = 5.0


class TensorRtRunner:
    """A `Runner` on the GPU. It is closed automatically on garbage collection and at interpreter exit.

    Args:
        plan: The serialized engine.
        device: The GPU's name.
        precision: The precision that `plan` was built with.
    """

    backend = "tensorrt"
    runtime = RUNTIME_NAME

    def __init__(self, plan: bytes, *, device: str, precision: str) -> None:
        self.device = device
        self.precision = precision
        self._session = _InferenceSession(plan)
        self._finalizer = weakref.finalize(self, self._session.close)
        try:
            self._enable_cuda_graph()
        except BaseException:
            self.close()
            raise

    def __call__(self, tensor: NDArray[Any]) -> NDArray[Any]:
        return self._session.run_inference(tensor)

    def close(self) -> None:
        self._finalizer()

    def _enable_cuda_graph(self) -> None:
        """Capture a CUDA graph, and keep it only if its output matches that of direct execution."""
        executor = self._session.executor
        first_input, second_input = generate_test_inputs(executor.host_input)
        expected = self(first_input).copy()
        if not np.isfinite(expected).all():
            raise BackendError("the engine's output contains NaN or infinity")
        self(second_input)  # overwrites every buffer, so that a replay that does nothing is detected
        executor.capture_cuda_graph(self._session.enqueue_kernels)
        if executor.has_cuda_graph and (mismatch := describe_output_mismatch(self(first_input), expected)):
            logger.warning("Running without a CUDA graph, because its output was incorrect: %s", mismatch)
            executor.destroy_cuda_graph()


class _InferenceSession:
    """The native resources of one engine. Inference and `close` may be on different threads."""

    def __init__(self, plan: bytes) -> None:
        self._lock = threading.Lock()
        self._is_closed = False
        self._runtime = trt.Runtime(TENSORRT_LOGGER)
        self._engine = self._runtime.deserialize_cuda_engine(plan)
        if self._engine is None:
            raise BackendError("TensorRT cannot deserialize the engine: see its log above")
        self._context = self._engine.create_execution_context()
        if self._context is None:
            raise BackendError("TensorRT cannot create an execution context: not enough free GPU memory")
        input_name = self._find_tensor_name(trt.TensorIOMode.INPUT)
        output_name = self._find_tensor_name(trt.TensorIOMode.OUTPUT)
        self.executor = CudaStreamExecutor(self._make_template(input_name), self._make_template(output_name))
        # If TensorRT rejects an address, the first inference fails and reports the error.
        self._context.set_tensor_address(input_name, self.executor.device_input)
        self._context.set_tensor_address(output_name, self.executor.device_output)

    def run_inference(self, tensor: NDArray[Any]) -> NDArray[Any]:
        with self._lock:
            if self._is_closed:
                raise BackendError("the TensorRT runner is closed")
            validate_input_tensor(tensor, self.executor.host_input)
            np.copyto(self.executor.host_input, tensor)
            self.executor.run_kernels(self.enqueue_kernels)
            return self.executor.host_output

    def enqueue_kernels(self) -> None:
        if not self._context.execute_async_v3(self.executor.stream):
            raise BackendError("TensorRT cannot execute the engine: see its log above")

    def close(self) -> None:
        """Wait for any running inference, then release each resource before those that it depends on.

        After `CLOSE_TIMEOUT_SECONDS`, nothing is released: the hung call still uses the resources.
        """
        self._is_closed = True
        if not self._lock.acquire(timeout=CLOSE_TIMEOUT_SECONDS):
            logger.error(
                "Cannot release the GPU: a TensorRT call did not return within %g s", CLOSE_TIMEOUT_SECONDS
            )
            return
        try:
            self.executor.destroy_cuda_graph()
            del self._context, self._engine, self._runtime
            self.executor.close()
        finally:
            self._lock.release()

    def _find_tensor_name(self, io_mode: trt.TensorIOMode) -> str:
        names = (self._engine.get_tensor_name(index) for index in range(self._engine.num_io_tensors))
        return next(name for name in names if self._engine.get_tensor_mode(name) == io_mode)

    def _make_template(self, tensor_name: str) -> NDArray[Any]:
        """Return an uninitialised array with the shape and dtype of the engine's tensor `tensor_name`."""
        dimensions = self._engine.get_tensor_shape(tensor_name)
        shape = [dimensions[axis] for axis in range(len(dimensions))]
        return np.empty(shape, trt.nptype(self._engine.get_tensor_dtype(tensor_name)))
