import json
import re
import signal
from functools import partial
from pathlib import Path

import pytest
import torch
from support.detectors import write_red_detector
from support.training import to_set_arguments, write_voc

from dyolo_ros import Pipeline
from dyolo_ros.imaging.media_files import read_image
from dyolo_ros.labelling.teacher import Teacher
from dyolo_ros.model_files.loader import load_model
from dyolo_training import export
from dyolo_training.adaptation import run
from dyolo_training.checkpoint import TrainedModel
from dyolo_training.engine.base_task import TrainingTask
from dyolo_training.quantisation import calibration

RUN_DIRECTORY = Path("in/run")
OVERRIDES = to_set_arguments("epochs=1", "samples={crop: null, batch: 4, mosaic: 0}")


def test_interrupted_run_resumes_and_keeps_the_class_that_the_labels_lack(
    run_dyolo_train, train_overfitted_model, voc_directory, reuse_traces, monkeypatch
):
    base_path = train_overfitted_model("default")
    write_voc(Path("in"), image_count=40)
    write_red_detector(Path("red.onnx"))  # a teacher with only the class car
    arguments = ["adapt", "in", "--from", base_path, "--teacher=red.onnx", "--run", RUN_DIRECTORY, *OVERRIDES]
    with monkeypatch.context() as patch:
        patch.setattr(TrainingTask, "on_train_batch_end", lambda *_: signal.raise_signal(signal.SIGTERM))
        assert "repeat the command to resume" in run_dyolo_train(*arguments).err
    schedule = json.loads((RUN_DIRECTORY / "schedule.json").read_text())
    assert 3 <= schedule["training_minutes"] <= 27.5
    assert "differs in --minutes" in run_dyolo_train(*arguments, "--minutes=20").err

    monkeypatch.delattr(Teacher, "detect_candidates")
    monkeypatch.setattr(run, "write_int8_files", partial(run.write_int8_files, frame_count=16))
    # The overfitted network amplifies rounding. Both checks have their own tests.
    monkeypatch.setattr(export, "_TRACING_TOLERANCE", 1)
    monkeypatch.setattr(export, "_FP16_TOLERANCE", 1)
    monkeypatch.setattr(calibration, "_MAX_SCORE_ERROR", 1)
    with reuse_traces():
        result = run_dyolo_train(*arguments, "--base-fraction=0.25")

    assert result.code == 0, result.err
    assert re.search(r"Training adapted .* from [1-9]\d%", result.err)
    assert re.search(r"adapted +Pooled AP50 +[+-]0\.\d+", result.out)
    assert "agreement with the teacher" in result.out
    model_path = RUN_DIRECTORY / "adapted.onnx"
    assert load_model(str(model_path)).int8_graph_path.is_file()
    assert load_model(str(model_path)).int8_scales_path.is_file()
    base, trained, adapted = map(TrainedModel.load, (base_path, RUN_DIRECTORY / "training", model_path))
    person_index, car_index = map(base.recipe.classes.index, ("person", "car"))
    key = "head.classes.0.bias"
    change = trained.weights[key] - base.weights[key]
    assert abs(change[person_index]) < 1e-5 < abs(change[car_index])
    torch.testing.assert_close(adapted.weights[key], base.weights[key] + 0.75 * change)
    for key in (key for key in base.weights if "running_" in key):
        torch.testing.assert_close(adapted.weights[key], base.weights[key])
    with Pipeline(model_path, backend="openvino-float") as pipeline:
        assert set(pipeline(read_image(voc_directory / "JPEGImages" / "0.png")).names) == {"car", "person"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--run=."], "is not empty"),
        (["--set", "classes=[car]"], "cannot change `classes`"),
        (["--set", "rate=1"], "--set: rate"),
        (["--from=aod-net"], "is a dehazer"),
    ],
)
def test_invalid_options_are_rejected_before_labelling(run_dyolo_train, tmp_path, arguments, message):
    Path("notes.txt").touch()
    result = run_dyolo_train("adapt", "drive.mcap", *arguments)
    assert result.code == 1
    assert message in result.err
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
