"""An exported model during conversion, with methods to inspect and evaluate its graph."""

import ast
import logging
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper

from dyolo_ros.backends.onnx_editing import OnnxGraphBuilder, append_nodes, replace_graph_body
from dyolo_ros.backends.openvino import OpenVinoRunner, compute_outputs
from dyolo_ros.errors import ModelError
from dyolo_ros.imaging.image import ImageSize, resize_image
from dyolo_ros.imaging.media_files import read_image
from dyolo_ros.model_files.class_names import COCO_CLASSES
from dyolo_ros.resources import get_sample_image_path

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Export:
    """A model whose nodes are sorted, whose constants are initializers and whose input shape is static."""

    model: onnx.ModelProto
    input_size: ImageSize
    properties: dict[str, str]  # its `metadata_props`
    requested_class_names: tuple[str, ...]  # if not empty, these replace the stored names

    @property
    def is_from_ultralytics(self) -> bool:
        """Whether the metadata is that of the ultralytics package, or of its YOLOv5 repository."""
        return self.properties.keys() >= {"stride", "names"}

    def find_upstream_node(
        self, tensor_name: str, predicate: Callable[[onnx.NodeProto], bool]
    ) -> onnx.NodeProto | None:
        """Return the nearest node that `tensor_name` depends on and that satisfies `predicate`."""
        producers = {name: node for node in self.model.graph.node for name in node.output}
        pending_names = deque([tensor_name])
        while pending_names:
            if node := producers.pop(pending_names.popleft(), None):
                if predicate(node):
                    return node
                pending_names.extend(node.input)
        return None

    def make_sample_input(self) -> NDArray[np.float32]:
        """Return the sample photograph as an RGB input tensor, with its contrast stretched to 0..1."""
        image = resize_image(read_image(get_sample_image_path()), self.input_size)[..., ::-1].astype("f4")
        return ((image - image.min()) / np.ptp(image)).transpose(2, 0, 1)[None]

    def compute_tensor(self, tensor_name: str, *inputs: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """Return the value of `tensor_name` for each of `inputs`, or else for `make_sample_input`."""
        runner = OpenVinoRunner(self._extract_graph(tensor_name, "Identity"), fp32=True)
        dtype = helper.tensor_dtype_to_np_dtype(self.model.graph.input[0].type.tensor_type.elem_type)
        return [runner(tensor.astype(dtype)).copy() for tensor in inputs or [self.make_sample_input()]]

    def compute_shape(self, tensor_name: str) -> list[int]:
        """Return the shape of `tensor_name`. OpenVINO folds it to a constant, so no layer is compiled."""
        (shape,) = compute_outputs(self._extract_graph(tensor_name, "Shape"))
        return [int(length) for length in shape]

    def parse_property(self, key: str) -> Any:
        """Return the Python literal in the metadata `key`, or None if it is missing."""
        try:
            return ast.literal_eval(self.properties.get(key, "None"))
        except (ValueError, SyntaxError) as error:
            raise ModelError(f"cannot parse the metadata key {key!r} as a Python literal") from error

    def resolve_class_names(
        self, class_count: int | None, stored_names: Sequence[str] = ()
    ) -> tuple[str, ...]:
        """Return the requested names, or else `stored_names`, the metadata's or COCO's.

        Raises:
            ModelError: There are no names, or not `class_count`. None is for a count that is unknown.
        """
        names = self.requested_class_names or tuple(stored_names) or self._read_class_names()
        if not names and class_count == len(COCO_CLASSES):
            logger.info("The model has no names for its %d classes, so COCO's are used", class_count)
            return COCO_CLASSES
        if not names:
            classes = f"{class_count} classes" if class_count else "classes"
            raise ModelError(f"the model has no names for its {classes}: pass --class-names")
        if class_count not in (None, len(names)):
            raise ModelError(f"expected {class_count} class names, got {len(names)}")
        return names

    def _read_class_names(self) -> tuple[str, ...]:
        try:
            names = self.parse_property("names") or []
            class_ids = sorted(names, key=int) if isinstance(names, dict) else range(len(names))
            return tuple(str(names[class_id]) for class_id in class_ids)
        except (ModelError, ValueError, TypeError) as error:
            raise ModelError(
                "cannot parse the metadata key 'names' as a list or dictionary: pass --class-names"
            ) from error

    def _extract_graph(self, tensor_name: str, op_type: str) -> bytes:
        """Return a copy of the model whose only output is `op_type` of `tensor_name`, in FP32."""
        model, builder = onnx.ModelProto(), OnnxGraphBuilder("dyolo/probe")
        model.CopyFrom(self.model)
        builder.add_node("Cast", builder.add_node(op_type, tensor_name), to=TensorProto.FLOAT)
        append_nodes(model.graph, builder, None)
        replace_graph_body(model.graph, list(model.graph.node), model.graph.initializer)
        return model.SerializeToString()
