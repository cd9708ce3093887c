"""End-to-end tests of `python -m demo`, with the real node over DDS."""

import json
import os
import subprocess
import sys

import cv2
import pytest
from support.detectors import make_scene, write_red_detector

from demo.clip import add_demo_fog, get_street_clip_path
from dyolo_ros.imaging.media_files import VideoReader, write_image


@pytest.fixture
def run_demo(pytestconfig):
    """Return a function that runs `python -m demo` with the given arguments in a subprocess."""

    def run_subprocess(*arguments):
        command = [sys.executable, "-m", "demo", *map(str, arguments)]
        return subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True, timeout=600)

    return run_subprocess


def test_street_demo_detects_road_users_with_the_default_model(run_demo, tmp_path):
    result = run_demo("street", "--out", tmp_path)

    assert result.returncode == 0, result.stderr
    assert (tmp_path / "summary.txt").read_text() == result.stdout
    for expected_text in ("Frames processed over DDS: 250", "car", "person"):
        assert expected_text in result.stdout
    frame_pairs = zip(
        VideoReader(tmp_path / "detections.mp4"), VideoReader(get_street_clip_path()), strict=True
    )
    max_differences = [
        cv2.absdiff(annotated_frame, add_demo_fog(source)).max() for annotated_frame, source in frame_pairs
    ]
    # A difference above 80 is far more than compression causes, so it indicates a drawn box.
    assert sum(difference > 80 for difference in max_differences) > 50


@pytest.mark.parametrize(
    ("parameter", "expected_message"),
    [("min_score:=1.0", "detected no objects in 3 frames"), ("model:=missing.onnx", "missing.onnx")],
)
def test_failure_exits_with_code_1_and_deletes_the_stale_summary(
    run_demo, tmp_path, parameter, expected_message
):
    (tmp_path / "summary.txt").write_text("the summary of a previous run")

    result = run_demo("street", "--out", tmp_path, "--frames", 3, "-p", parameter)

    assert result.returncode == 1
    assert expected_message in result.stderr.splitlines()[-1]
    assert not (tmp_path / "summary.txt").exists()


@pytest.fixture
def run_demo_on_simulated_gpu(run_demo, pytestconfig, tmp_path, monkeypatch):
    """Return a function that runs 3 frames of the street demo on a simulated GPU that has `failure_mode`."""
    pytest.importorskip("cuda.bindings.runtime")
    root = pytestconfig.rootpath
    search_paths = [root / "test/support/simulated_machine", root / "test", root]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(str, search_paths)), prepend=os.pathsep)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    model_path = write_red_detector(tmp_path / "red.onnx")

    def run_scenario(failure_mode, *arguments):
        monkeypatch.setenv("SIMULATED_GPU_FAULT", failure_mode)
        return run_demo("street", "--out", tmp_path, "--frames", 3, "-p", f"model:={model_path}", *arguments)

    return run_scenario


def test_demo_runs_on_a_working_gpu(run_demo_on_simulated_gpu, tmp_path):
    result = run_demo_on_simulated_gpu("")

    assert result.returncode == 0, result.stderr
    assert "Inference: TensorRT-RTX in FP16 on Simulated GPU" in result.stdout
    assert len(list(VideoReader(tmp_path / "detections.mp4"))) == 3


@pytest.mark.parametrize(
    ("failure_mode", "expected_reason"),
    [("driver", "CUDA cannot use a GPU"), ("crash", "exited with code -9")],
)
def test_demo_states_why_the_gpu_is_unusable_and_runs_on_the_cpu(
    run_demo_on_simulated_gpu, tmp_path, failure_mode, expected_reason
):
    result = run_demo_on_simulated_gpu(failure_mode)

    assert result.returncode == 0, result.stderr
    assert "Inference: OpenVINO" in result.stdout
    assert expected_reason in result.stderr
    assert (tmp_path / "node.gpu.log").read_text().splitlines()[-1] in result.stderr
    assert len(list(VideoReader(tmp_path / "detections.mp4"))) == 3


def test_demo_does_not_replace_a_requested_backend(run_demo_on_simulated_gpu):
    result = run_demo_on_simulated_gpu("driver", "-p", "backend:=tensorrt")

    assert result.returncode == 1
    assert "CUDA cannot use a GPU" in result.stderr


def test_images_demo_output_equals_dyolo_detect_output(run_demo, dyolo, tmp_path):
    image_directory, model_path = tmp_path / "images", write_red_detector(tmp_path / "red.onnx")
    write_image(image_directory / "small.png", make_scene())
    write_image(image_directory / "nested" / "large.png", make_scene(1920, 1080, box=(300, 200, 900, 700)))

    result = run_demo(
        "images", image_directory, "--json", tmp_path / "node.json", "-p", f"model:={model_path}"
    )
    dyolo("detect", image_directory, "--json", tmp_path / "detect.json", "--model", model_path)

    assert result.returncode == 0, result.stderr
    published_detections, expected = (
        json.loads((tmp_path / name).read_text()) for name in ("node.json", "detect.json")
    )
    assert [entry["file_name"] for entry in published_detections] == ["nested/large.png", "small.png"]
    assert published_detections == expected
