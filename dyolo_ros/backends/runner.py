"""The interface that every backend implements."""

from typing import Any, Protocol

from numpy.typing import NDArray

from dyolo_ros.errors import BackendError

TensorShape = tuple[int, ...]


class Runner(Protocol):
    """A compiled graph with one input and one output, both of static shape.

    Any thread may call it, but calls must not overlap.
    """

    backend: str  # "tensorrt" or "openvino"
    runtime: str  # the library: "TensorRT", "TensorRT-RTX" or "OpenVINO"
    device: str  # the name of the CPU or GPU
    precision: str  # the precision in effect: "fp32", "fp16", "bf16" or "int8"

    def __call__(self, tensor: NDArray[Any]) -> NDArray[Any]:
        """Run inference on `tensor`, or raise BackendError. The output is valid until the next call."""

    def close(self) -> None:
        """Release the device's resources. This method is idempotent."""


def validate_input_tensor(tensor: NDArray[Any], input_buffer: NDArray[Any]) -> None:
    """Raise BackendError if copying `tensor` to `input_buffer` would broadcast or cast it."""
    if tensor.shape != input_buffer.shape or tensor.dtype != input_buffer.dtype:
        raise BackendError(
            f"invalid input tensor: expected {input_buffer.dtype} {input_buffer.shape}, "
            f"got {tensor.dtype} {tensor.shape}"
        )


def format_single_line(message: object) -> str:
    """Collapse the whitespace in a native library's `message`, for use in a single-line error."""
    return " ".join(str(message).split())
