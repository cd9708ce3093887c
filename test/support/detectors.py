"""Small ONNX detectors with known outputs, and a synthetic frame for them."""

from types import SimpleNamespace

import numpy as np
import onnx
from onnx import TensorProto, helper

from dyolo_ros.backends.onnx_editing import OnnxGraphBuilder
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.model_files.metadata import Metadata

INPUT_SIZE = ImageSize(height=96, width=160)


def write_model(path, builder, input_info, output_shapes, metadata=None, **metadata_props):
    """Write the nodes of `builder` to `path` as an ONNX model, and return `path`."""
    outputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape) for name, shape in output_shapes.items()
    ]
    graph = helper.make_graph(builder.nodes, "test", [input_info], outputs)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, metadata_props)
    if metadata:
        metadata.write_to_model(model)
    onnx.save(model, path)
    return path


def _write_detector(path, builder, output_shape, class_names, **metadata_fields):
    input_info = helper.make_tensor_value_info("image", TensorProto.UINT8, [1, *INPUT_SIZE, 3])
    metadata = Metadata(
        kind="detector", input_size=INPUT_SIZE, parameters=0, class_names=class_names, **metadata_fields
    )
    return write_model(path, builder, input_info, {builder.nodes[-1].output[0]: output_shape}, metadata)


def write_constant_detector(path, cells, class_names=("person", "bicycle"), **metadata_fields):
    """Write a detector that always outputs `cells`, each as centre x, centre y, width, height and scores."""
    output, builder = np.array(cells, np.float32).T[None], OnnxGraphBuilder("n")
    mean = builder.add_node("ReduceMean", builder.add_node("Cast", "image", to=TensorProto.FLOAT), keepdims=0)
    builder.add_node("Add", output, builder.add_node("Mul", mean, np.float32(1e-30)))
    return _write_detector(path, builder, list(output.shape), class_names, **metadata_fields)


def write_red_detector(path, threshold=127):
    """Write a detector that outputs one car, around the pixels whose red channel exceeds `threshold`."""
    builder = OnnxGraphBuilder("n")
    add_node = builder.add_node
    red_channel = add_node("Gather", add_node("Cast", "image", to=TensorProto.FLOAT), [2], axis=3)
    mask = add_node("Cast", add_node("Greater", red_channel, np.float32(threshold)), to=TensorProto.FLOAT)
    centres, extents = [], []
    for reduced_axis, length in ((1, INPUT_SIZE.width), (2, INPUT_SIZE.height)):
        projection = add_node("Reshape", add_node("ReduceMax", mask, axes=[reduced_axis]), [1, 1, length])
        extents.append(add_node("ReduceSum", projection, [2]))
        pixel_centres = np.arange(length, dtype=np.float32) + 0.5
        moment = add_node("ReduceSum", add_node("Mul", projection, pixel_centres), [2])
        centres.append(add_node("Div", moment, add_node("Max", extents[-1], np.float32(1))))
    add_node("Concat", *centres, *extents, add_node("Min", extents[0], np.float32(0.9)), axis=1)
    return _write_detector(path, builder, [1, 5, 1], ("car",))


def write_batchable_detector(path):
    """Write a red detector that distinguishes `EngineValidator`'s frames, whose background exceeds 127."""
    return write_red_detector(path, threshold=200)


def make_scene(width=320, height=192, box=(100, 60, 180, 140)):
    """Return a BGR frame with colour gradients and a red rectangle at `box`, given as x1, y1, x2, y2."""
    frame = np.zeros((height, width, 3), np.uint8)
    frame[..., 0] = np.linspace(30, 250, width)
    frame[..., 1] = np.linspace(30, 250, height)[:, None]
    frame[box[1] : box[3], box[0] : box[2]] = (0, 0, 255)
    return frame


def make_rotated_scene(rotation):
    """Return a `frame` that `rotation` makes upright, the `mask` of its red bonnet, and its car's `xyxy`.

    The red detector finds exactly `xyxy` only with the right rotation and the mask: the edges are at even
    coordinates, and a frame on its side is resized by another factor than 1/2.
    """
    frame, mask = make_scene(box=(102, 62, 182, 142)), np.full((192, 320), 255, np.uint8)
    frame[170:, 20:300], mask[160:] = (0, 0, 255), 0
    frame, mask = (np.rot90(image, rotation // 90).copy() for image in (frame, mask))
    rows, columns = np.nonzero((frame[..., 2] > 0) & (mask > 0))
    xyxy = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]).tolist()
    return SimpleNamespace(frame=frame, mask=mask, xyxy=xyxy)
