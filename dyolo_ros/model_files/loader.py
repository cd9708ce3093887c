"""Lookup, loading and validation of model files."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from dyolo_ros.backends.int8_scales import Int8Scales, read_scales
from dyolo_ros.backends.runner import TensorShape
from dyolo_ros.errors import ModelError
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.model_files.conventions import Conventions, ResizeMode
from dyolo_ros.model_files.input_sizes import list_input_sizes
from dyolo_ros.model_files.metadata import Metadata
from dyolo_ros.model_files.onnx_file import (
    describe_io_shapes,
    get_tensor_shape,
    read_model_proto,
    read_model_with_external_data,
)
from dyolo_ros.resources import get_data_directory

if TYPE_CHECKING:
    import onnx


@dataclass(frozen=True)
class Model:
    """A validated model, with its serialized ONNX graph.

    A detector's input is a BGR tensor of shape (1, height, width, 3), in uint8 unless
    `conventions.has_float_input`. Its output has shape (1, 4 + classes, cells), and the rows are centre x,
    centre y, width, height and the class scores.
    """

    path: Path
    metadata: Metadata
    stored_graph: bytes
    has_dynamic_size: bool  # whether `stored_graph` accepts any height and width that are multiples of 32
    conventions: Conventions

    @cached_property
    def graph(self) -> bytes:
        """The static graph for `metadata.input_size`. Deriving it from a dynamic graph takes seconds."""
        if not (input_shape := self.get_input_shape(self.metadata.input_size)):
            return self.stored_graph
        from dyolo_ros.backends.static_graph import make_static_graph

        return make_static_graph(self.stored_graph, input_shape)

    @property
    def input_sizes(self) -> tuple[ImageSize, ...]:
        """The model's native input size, and for a dynamic graph the sizes for other aspect ratios."""
        native_size = self.metadata.input_size
        return list_input_sizes(native_size) if self.has_dynamic_size else (native_size,)

    @property
    def allows_downscaled_decoding(self) -> bool:
        """False if the model's own library resizes from the full resolution, which gives other pixels."""
        return self.conventions.resize_mode is ResizeMode.PAD_BOTTOM_RIGHT

    def get_input_shape(self, input_size: ImageSize) -> TensorShape | None:
        """Return the shape with which a backend compiles `stored_graph`, or None if it is static."""
        return (1, *input_size, 3) if self.has_dynamic_size else None

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def int8_graph_path(self) -> Path:
        """The path of this model's INT8 graph for OpenVINO. The file may not exist."""
        return self._get_sidecar_path("openvino-int8", ".onnx")

    @property
    def int8_scales_path(self) -> Path:
        """The path of this model's INT8 scales for TensorRT. The file may not exist."""
        return self._get_sidecar_path("tensorrt-int8", ".json")

    def read_int8_graph(self) -> bytes | None:
        """Return the serialized INT8 graph for OpenVINO, or None if the model has none."""
        path = self._find_sidecar_file(self.int8_graph_path)
        return path.read_bytes() if path else None

    def read_int8_scales(self) -> Int8Scales | None:
        """Return the INT8 scales for TensorRT, or None if the model has none."""
        path = self._find_sidecar_file(self.int8_scales_path)
        return read_scales(path) if path else None

    def _get_sidecar_path(self, directory_name: str, suffix: str) -> Path:
        """Return a path named after the model file's hash, so that a changed model never uses it."""
        digest = hashlib.sha256(self.path.read_bytes()).hexdigest()[:16]
        return self.path.with_name(directory_name) / f"{digest}{suffix}"

    def _find_sidecar_file(self, sidecar_path: Path) -> Path | None:
        """Return `sidecar_path` if it exists, or else the shipped file for a copy of a shipped model."""
        shipped_path = get_data_directory("models") / sidecar_path.relative_to(self.path.parent)
        return next((path for path in (sidecar_path, shipped_path) if path.is_file()), None)


def list_shipped_models() -> dict[str, Path]:
    """Return the paths of the shipped models, by name."""
    return {path.stem: path for path in sorted(get_data_directory("models").glob("*.onnx"))}


def load_model(
    name_or_path: str | Path,
    *,
    kind: str | None = None,
    class_names: Sequence[str] = (),
    input_size: ImageSize | None = None,
) -> Model:
    """Load and validate a model.

    Args:
        name_or_path: The name of a shipped model, or the path of an ONNX file.
        kind: The required kind, "detector" or "dehazer". None accepts both.
        class_names: If not empty, these replace a detector's stored class names.
        input_size: If given, the model must accept this size.

    Raises:
        ModelError: The model is missing, corrupt, unsupported or of another kind.
    """
    shipped_paths = list_shipped_models()
    path = shipped_paths.get(str(name_or_path), Path(name_or_path).expanduser())
    if not path.is_file():
        raise ModelError(
            f"the model {str(name_or_path)!r} is neither a file nor one of {', '.join(shipped_paths)}"
        )
    try:
        model, metadata, conventions = _read_model_file(path, class_names, input_size)
        has_dynamic_size = [get_tensor_shape(tensor) for tensor in model.graph.input] == [[1, None, None, 3]]
        if kind not in (None, metadata.kind):
            raise ModelError(f"expected a {kind}, got a {metadata.kind}")
        if metadata.kind == "detector":
            metadata = replace(metadata, class_names=tuple(class_names) or metadata.class_names)
            _validate_detector_shapes(model, metadata, has_dynamic_size)
        if not has_dynamic_size and input_size not in (None, metadata.input_size):
            raise ModelError(
                f"its input size is fixed at {metadata.input_size}, but input_size is {input_size}: "
                "omit input_size, or export the model again with a dynamic size"
            )
    except ModelError as error:
        raise ModelError(f"cannot use the model {path}: {error}") from error
    return Model(path, metadata, model.SerializeToString(), has_dynamic_size, conventions)


def _read_model_file(
    path: Path, class_names: Sequence[str], input_size: ImageSize | None
) -> tuple["onnx.ModelProto", Metadata, Conventions]:
    model = read_model_proto(path)
    metadata = Metadata.from_model(model)
    if not metadata:
        from dyolo_ros.model_files.exports.conversion import convert_export

        model = read_model_with_external_data(path)
        return model, *convert_export(model, class_names, input_size)
    has_external_data = any(weight.data_location for weight in model.graph.initializer)
    return read_model_with_external_data(path) if has_external_data else model, metadata, Conventions()


def _validate_detector_shapes(model: "onnx.ModelProto", metadata: Metadata, has_dynamic_size: bool) -> None:
    input_shapes = [get_tensor_shape(tensor) for tensor in model.graph.input]
    output_shapes = [get_tensor_shape(tensor) for tensor in model.graph.output]
    class_count = len(metadata.class_names)
    expected_input_shape, row_count = [1, *metadata.input_size, 3], 4 + class_count
    is_input_valid = has_dynamic_size or input_shapes == [expected_input_shape]
    if not is_input_valid or [shape[:-1] for shape in output_shapes] != [[1, row_count]]:
        raise ModelError(
            f"for {class_count} class names, expected input {expected_input_shape} and "
            f"output [1, {row_count}, cells]; got {describe_io_shapes(model)}"
        )
