"""Reading of ONNX files, without importing the onnx package unless it is required."""

import sys
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from google.protobuf.message import DecodeError

from dyolo_ros.errors import ModelError

if TYPE_CHECKING:
    import onnx

_MAX_FILE_BYTES = 1 << 30


@cache
def _load_protobuf_module() -> Any:
    """Load the generated protobuf module of the onnx package, without running the package's `__init__`.

    With OpenVINO, this saves about 15% of a `Pipeline`'s start-up time. The module's name is not
    a public interface, so requirements/vehicle.txt has an upper bound on the onnx version.
    """
    if onnx_package := sys.modules.get("onnx"):  # with an old protobuf, a second load replaces its classes
        return onnx_package
    package_spec: Any = find_spec("onnx")
    if not package_spec:
        raise ModuleNotFoundError("No module named 'onnx'", name="onnx")
    module_spec: Any = PathFinder.find_spec("onnx_ml_pb2", package_spec.submodule_search_locations)
    module = module_from_spec(module_spec)
    module_spec.loader.exec_module(module)
    return module


def read_model_proto(path: Path) -> "onnx.ModelProto":
    """Parse the ONNX file at `path` for inspection, without loading weights from external data files.

    Raises:
        ModelError: The file is unreadable, larger than 1 GiB, or not an ONNX model.
    """
    try:
        if (file_size := path.stat().st_size) > _MAX_FILE_BYTES:
            raise ModelError(f"the file size of {file_size} bytes is above the limit of 1 GiB")
        model = _load_protobuf_module().ModelProto.FromString(path.read_bytes())
    except DecodeError as error:
        raise ModelError("the file is truncated, or is not an ONNX file") from error
    except OSError as error:
        raise ModelError(str(error)) from error
    if not model.graph.node:
        raise ModelError("the file is empty, or is not an ONNX file")
    return model


def read_model_with_external_data(path: Path) -> "onnx.ModelProto":
    """Load the model at `path` for editing, with all of its weights. This imports the onnx package."""
    import onnx

    try:
        return onnx.load(str(path), format="protobuf")
    except (OSError, onnx.checker.ValidationError) as error:
        raise ModelError(str(error)) from error


def get_tensor_shape(tensor: "onnx.ValueInfoProto") -> list[int | None]:
    """Return the shape of `tensor`, with None for each dynamic dimension."""
    return [dim.dim_value if dim.dim_value > 0 else None for dim in tensor.type.tensor_type.shape.dim]


def describe_io_shapes(model: "onnx.ModelProto") -> str:
    """Format the input and output shapes of `model` for an error message."""
    input_shapes, output_shapes = (
        " and ".join(str(get_tensor_shape(tensor)) for tensor in tensors)
        for tensors in (model.graph.input, model.graph.output)
    )
    return f"input {input_shapes} and output {output_shapes}"
