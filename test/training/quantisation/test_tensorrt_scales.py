import shutil

import numpy as np
import pytest
from support.onnx_graphs import make_tiny_detector

from dyolo_ros.errors import ModelError
from dyolo_ros.model_files.loader import load_model
from dyolo_training.quantisation import tensorrt as tensorrt_scales
from dyolo_training.quantisation.calibration import generate_calibration_frames


@pytest.fixture
def model(train_overfitted_model, tmp_path):
    return load_model(shutil.copy(train_overfitted_model("default"), tmp_path))


def test_scale_covers_the_mean_of_the_frames_maxima():
    frames = [np.zeros((1, 32, 48, 3), np.uint8) for _ in range(2)]
    frames[0][0, 5, 5, 1], frames[1][0, 9, 9, 2] = 51, 153
    assert tensorrt_scales.calibrate_scales(make_tiny_detector(), frames)["features"] == pytest.approx(
        0.4 / 127, rel=1e-3
    )


def test_quantise_writes_scales_for_the_inner_convolutions(
    run_dyolo_train, model, voc_directory, monkeypatch
):
    monkeypatch.setattr("dyolo_training.quantisation.openvino.write_int8_graph", lambda *_: None)
    result = run_dyolo_train("quantise", model.path, "--data", voc_directory, "--frames", 16)
    assert result.code == 0, result.err
    scales = model.read_int8_scales()
    assert len(scales) > 30
    assert not [name for name in scales if "conv_stem" in name or "head/classes" in name]


def test_scales_that_change_the_scores_are_not_written(model, voc_directory, monkeypatch):
    calibrate = tensorrt_scales.calibrate_scales
    monkeypatch.setattr(
        tensorrt_scales, "calibrate_scales", lambda *args: dict.fromkeys(calibrate(*args), 1e-4)
    )
    with pytest.raises(ModelError, match="so it was not written"):
        tensorrt_scales.write_int8_scales(model, generate_calibration_frames(model, voc_directory), 1)
    assert not model.int8_scales_path.exists()
