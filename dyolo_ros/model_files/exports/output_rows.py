"""ONNX nodes that convert an export's output to the rows of `Model`: a box's centre and size, and scores."""

from dataclasses import dataclass

import numpy as np
from onnx import TensorProto

from dyolo_ros.backends.onnx_editing import OnnxGraphBuilder, append_nodes
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.model_files.conventions import Conventions
from dyolo_ros.model_files.exports.export import Export
from dyolo_ros.model_files.exports.pixel_formats import PixelFormat


@dataclass(frozen=True, kw_only=True)
class ExportDescription:
    """The properties of an export that its family's converter determines."""

    class_names: tuple[str, ...]
    pixel_format: PixelFormat
    conventions: Conventions


class RowBuilder(OnnxGraphBuilder):
    """Builds the output nodes. Every tensor is FP32, and has shape (1, rows, cells)."""

    def __init__(self) -> None:
        super().__init__("dyolo/rows")

    def read_rows(self, tensor_name: str, *, transpose: bool) -> str:
        """Cast `tensor_name`, and `transpose` it if its shape is (1, cells, rows)."""
        rows = self.add_node("Cast", tensor_name, to=TensorProto.FLOAT)
        return self.add_node("Transpose", rows, perm=[0, 2, 1]) if transpose else rows

    def select_rows(self, rows: str, start: int, stop: int) -> str:
        return self.add_node("Gather", rows, np.arange(start, stop), axis=1)

    def convert_corners(self, rows: str) -> str:
        """Convert the first four `rows` from x1, y1, x2, y2 to centre x, centre y, width and height."""
        top_left, bottom_right = self.select_rows(rows, 0, 2), self.select_rows(rows, 2, 4)
        centres = self.add_node("Mul", self.add_node("Add", top_left, bottom_right), np.float32(0.5))
        return self.add_node("Concat", centres, self.add_node("Sub", bottom_right, top_left), axis=1)

    def scale_to_pixels(self, rows: str, input_size: ImageSize) -> str:
        """Convert the first four `rows` from fractions of `input_size` to pixels."""
        factors = np.array(input_size.to_opencv() * 2, np.float32).reshape(1, 4, 1)
        return self.add_node("Mul", self.select_rows(rows, 0, 4), factors)

    def expand_labels(self, scores: str, labels: str, class_count: int) -> str:
        """Convert one row of `scores` and one of `labels` to a row of scores for each class.

        A label from `class_count` up gives NaN, so that the frame fails and does not lose the object.
        """
        class_ids = np.arange(class_count, dtype=np.float32).reshape(1, -1, 1)
        distances = self.add_node("Abs", self.add_node("Sub", labels, class_ids))
        is_class, has_name = (
            self.add_node("Cast", self.add_node("Less", values, np.float32(limit)), to=TensorProto.FLOAT)
            for values, limit in ((distances, 0.5), (labels, class_count - 0.5))
        )
        return self.add_node("Mul", is_class, self.add_node("Div", scores, has_name))

    def replace_output(
        self, export: Export, boxes: str, scores: str, class_count: int, cell_count: int
    ) -> None:
        """Append the nodes to the graph of `export`, with `boxes` and `scores` as its only output."""
        self.add_node("Concat", boxes, scores, axis=1)
        append_nodes(export.model.graph, self, [1, 4 + class_count, cell_count])
