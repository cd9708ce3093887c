"""Quantisation of an exported detector for both backends."""

from itertools import tee
from pathlib import Path

from dyolo_ros.model_files.loader import load_model
from dyolo_training.quantisation.calibration import generate_calibration_frames
from dyolo_training.quantisation.openvino import write_int8_graph
from dyolo_training.quantisation.tensorrt import write_int8_scales


def write_int8_files(model: str, data_directory: Path, frame_count: int = 200) -> None:
    """Write OpenVINO's INT8 graph and TensorRT's scales, calibrated on `frame_count` training samples."""
    detector = load_model(model, kind="detector")
    openvino_frames, tensorrt_frames = tee(generate_calibration_frames(detector, data_directory))
    write_int8_graph(detector, openvino_frames, frame_count)
    write_int8_scales(detector, tensorrt_frames, frame_count)
