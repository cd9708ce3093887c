import json
import platform

import onnx
import pytest
from onnx import helper
from support.detectors import make_scene, write_red_detector

from dyolo_ros import Pipeline
from dyolo_ros.errors import ModelError
from dyolo_ros.model_files.loader import list_shipped_models, load_model


@pytest.mark.parametrize(
    "corrupt_bytes", [lambda _: b"", lambda _: b"not a model\n", lambda data: data[: len(data) // 2]]
)
def test_empty_invalid_or_truncated_file_is_rejected(tmp_path, corrupt_bytes):
    path = write_red_detector(tmp_path / "m.onnx")
    path.write_bytes(corrupt_bytes(path.read_bytes()))
    with pytest.raises(ModelError, match=r"m\.onnx.*not an ONNX file"):
        load_model(path)


def test_unknown_name_error_lists_the_shipped_models():
    with pytest.raises(ModelError, match="default"):
        load_model("yolov99")


def test_dehazer_is_rejected_as_a_detector():
    with pytest.raises(ModelError, match="expected a detector, got a dehazer"):
        Pipeline("aod-net")


def write_detector_with_metadata(path, **fields):
    model = onnx.load(write_red_detector(path))
    helper.set_model_props(model, {"dyolo_ros": json.dumps(fields)})
    onnx.save(model, path)
    return path


def test_format_version_1_loads(tmp_path):
    path = write_detector_with_metadata(
        tmp_path / "m.onnx",
        format_version=1,
        kind="detector",
        input_size=[96, 160],
        parameters=7,
        gflops=0.1,
        class_names=["cow"],
        min_score=0.4,
        dehazer="aod-net",
        dehaze_up_to=0.0,
        recipe={"name": "mine"},
    )
    pipeline = Pipeline(path)
    assert (pipeline(make_scene()).names, pipeline.min_score) == (["cow"], 0.4)


def test_newer_format_version_error_suggests_an_upgrade(tmp_path):
    with pytest.raises(ModelError, match=r"format version 3.*upgrade"):
        load_model(write_detector_with_metadata(tmp_path / "m.onnx", format_version=3))


def test_shipped_models_are_within_the_flop_and_size_limits():
    metadata = load_model("default").metadata
    assert metadata.class_names == ("person", "bicycle", "car", "motorbike", "bus", "truck")
    assert metadata.gflops <= 2.5
    assert sum(path.stat().st_size for path in list_shipped_models().values()) < 60e6


def test_int8_graph_is_found_by_the_model_content_hash(tmp_path):
    model = load_model("default")
    assert list(model.int8_graph_path.parent.iterdir()) == [model.int8_graph_path]
    copy_path = tmp_path / "renamed.onnx"
    copy_path.write_bytes(model.path.read_bytes())
    assert load_model(copy_path).read_int8_graph() == model.int8_graph_path.read_bytes()
    assert load_model(write_red_detector(copy_path)).read_int8_graph() is None


@pytest.mark.parametrize(
    ("backend", "machine", "expects_int8"),
    [("openvino", "x86_64", True), ("openvino-float", "x86_64", False), ("openvino", "aarch64", False)],
)
@pytest.mark.skipif(platform.machine() != "x86_64", reason="INT8 needs x86-64")
def test_int8_is_used_only_by_the_openvino_backend_on_x86(monkeypatch, backend, machine, expects_int8):
    monkeypatch.setattr(platform, "machine", lambda: machine)
    assert (Pipeline(backend=backend).runner.precision == "int8") is expects_int8
