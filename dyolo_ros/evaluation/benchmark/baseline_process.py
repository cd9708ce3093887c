"""A script that times an Ultralytics network in a separate Python environment.

Its arguments are a runtime name from `baseline.py`, a .npy file of frames and a network, such as YOLOv8n.
It writes JSON lines to stdout: first a description, and then the latencies in seconds for each list of
frame indices on stdin. An OpenVINO export stays in the working directory, as NETWORK_openvino_model.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

_INPUT_SIZE = (384, 640)  # height, width
_CALIBRATION_FRAME_COUNT = 16
_BATCH_NORM_FRAME_COUNT = 2
_CLASS_WEIGHT_SCALE = 1e-3  # lets the low biases set the scores, since random features would give detections


def _load_predictor(runtime: str, frames: Any, network_name: str) -> tuple[Callable[[Any], Any], str]:
    """Return the prediction function for `runtime`, and its description."""
    import ultralytics  # imported first, since it is the package most likely to be missing

    # isort: split
    import torch

    device = "cuda:0" if runtime in ("pytorch-cuda", "tensorrt") else "cpu"
    model, precision = ultralytics.YOLO(f"{network_name.lower()}.yaml"), "fp32"
    _initialise_network(model.model, frames)
    if runtime == "tensorrt":
        engine_path = model.export(format="engine", imgsz=_INPUT_SIZE, half=True, device=device)
        model, precision = ultralytics.YOLO(engine_path, task="detect"), "fp16"
    elif runtime.startswith("openvino"):
        export_directory = f"{network_name}_openvino_model"
        graph_path = _export_to_openvino(model, Path(export_directory))
        if runtime == "openvino-int8":
            _quantise_graph(graph_path, frames, head_index=len(model.model.model) - 1)
        model = ultralytics.YOLO(export_directory, task="detect")
        precision = _get_openvino_precision(graph_path)
        if runtime == "openvino-int8" and precision != "int8":
            raise RuntimeError(f"expected OpenVINO to run the quantised graph in int8, got {precision}")
    predict_frame = partial(model.predict, imgsz=_INPUT_SIZE, device=device, verbose=False)
    predict_frame(frames[0])
    if runtime != "pytorch-default":  # by default, Ultralytics leaves one core unused
        torch.set_num_threads(len(os.sched_getaffinity(0)))
    library, device_description = runtime.partition("-")[0], model.predictor.device.type
    if (library, device_description) == ("pytorch", "cpu"):
        device_description += f", threads: {torch.get_num_threads()}"
        device_description += " (its default)" if runtime == "pytorch-default" else ""
    model_description = f"Ultralytics {ultralytics.__version__} {network_name}"
    return predict_frame, f"{model_description}, {library} {precision}, {device_description}"


def _sample_input_tensors(frames: Any, sample_count: int) -> list[Any]:
    """Return up to `sample_count` evenly spaced `frames` as normalised NCHW RGB tensors."""
    import numpy as np
    from ultralytics.data.augment import LetterBox

    sampled_frames = frames[:: max(1, len(frames) // sample_count)][:sample_count]
    images = (LetterBox(_INPUT_SIZE)(image=frame)[..., ::-1].transpose(2, 0, 1) for frame in sampled_frames)
    return [np.ascontiguousarray(image[None], np.float32) / 255 for image in images]


def _initialise_network(network: Any, frames: Any) -> None:
    """Set the untrained `network`'s batch normalisation statistics from `frames`, and suppress its scores.

    Without the statistics, the activations vanish and the biases are zero, which lets a runtime skip
    work. With suppressed scores there are no detections, so the baseline spends no time in NMS.
    """
    import torch

    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    with torch.no_grad():
        tensors = _sample_input_tensors(frames, _BATCH_NORM_FRAME_COUNT)
        network.train()(torch.cat([torch.from_numpy(tensor) for tensor in tensors]))
        head = network.model[-1]
        for class_branch in (*head.cv3, *getattr(head, "one2one_cv3", ())):
            class_branch[-1].weight *= _CLASS_WEIGHT_SCALE
    network.eval()


def _export_to_openvino(model: Any, output_directory: Path) -> Path:
    """Write `model` to `output_directory` as Ultralytics' OpenVINO export does, and return the graph's path.

    That export calls `torch.jit.trace`, which torch 2.16 does not have, so this one goes through ONNX.
    """
    import onnx
    import openvino

    onnx_path = model.export(format="onnx", imgsz=_INPUT_SIZE, simplify=False, device="cpu")
    graph_path = output_directory / "model.xml"
    output_directory.mkdir()
    openvino.save_model(openvino.Core().read_model(onnx_path), graph_path, compress_to_fp16=False)
    metadata = {entry.key: entry.value for entry in onnx.load(onnx_path).metadata_props}
    (output_directory / "metadata.yaml").write_text(json.dumps(metadata))
    return graph_path


def _quantise_graph(graph_path: Path, frames: Any, head_index: int) -> None:
    """Replace the OpenVINO model at `graph_path` by an INT8 model calibrated on `frames`."""
    import nncf
    import openvino

    samples = _sample_input_tensors(frames, _CALIBRATION_FRAME_COUNT)
    core = openvino.Core()
    box_decoding_pattern = rf"/model\.{head_index}/(dfl/.*|[^/]*)"  # not quantised by Ultralytics either
    core.set_property({"ENABLE_MMAP": False})  # the file is overwritten below
    quantised_model = nncf.quantize(
        core.read_model(graph_path),
        nncf.Dataset(samples),
        preset=nncf.QuantizationPreset.MIXED,
        subset_size=len(samples),
        ignored_scope=nncf.IgnoredScope(patterns=[box_decoding_pattern], types=["Sigmoid"], validate=False),
    )
    openvino.save_model(quantised_model, graph_path, compress_to_fp16=False)


def _get_openvino_precision(graph_path: Path) -> str:
    """Return the most common convolution precision, or raise if OpenVINO eliminated a convolution."""
    import openvino

    core = openvino.Core()
    model = core.read_model(graph_path)
    expected_count = sum(layer.get_type_name() == "Convolution" for layer in model.get_ops())
    runtime_layers = core.compile_model(model, "CPU").get_runtime_model().get_ops()
    precisions = [
        runtime_info["runtimePrecision"].value
        for runtime_info in (layer.get_rt_info() for layer in runtime_layers)
        if runtime_info["layerType"].value == "Convolution"
    ]
    if len(precisions) < expected_count:
        raise RuntimeError(f"expected OpenVINO to run {expected_count} convolutions, got {len(precisions)}")
    precision = max(precisions, key=precisions.count)
    return {"u8": "int8", "i8": "int8", "f32": "fp32", "f16": "fp16"}.get(precision, precision)


def main() -> None:
    response_stream = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # redirect the libraries' stdout to the log

    import numpy as np

    frames = np.load(sys.argv[2])
    predict_frame, description = _load_predictor(sys.argv[1], frames, sys.argv[3])
    print(json.dumps(description), file=response_stream)
    for line in sys.stdin:
        latency_seconds = []
        for index in json.loads(line):
            start_time = time.perf_counter()
            predict_frame(frames[index])[0].boxes.data.cpu()
            latency_seconds.append(time.perf_counter() - start_time)
        print(json.dumps(latency_seconds), file=response_stream)


if __name__ == "__main__":
    main()
