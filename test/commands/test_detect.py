import json
import os
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.detectors import make_scene, write_constant_detector, write_red_detector

from dyolo_ros.imaging.media_files import VideoReader, open_video_writer, write_image

EXPECTED_XYWH = [100, 60, 80, 80]


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_red_detector(tmp_path / "red.onnx")
    write_image(tmp_path / "in" / "a.png", make_scene())
    return tmp_path


@pytest.fixture
def run_detect(dyolo, working_directory):
    return lambda *arguments: dyolo("detect", "--model", "red.onnx", *arguments)


def read_all_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def read_results():
    return json.loads(Path("out.json").read_text())


def test_directory_is_searched_recursively_without_hidden_files_or_earlier_outputs(
    run_detect, working_directory
):
    for name in ("B.JPG", "nebel [red] ü.png", "day 2/a.png"):
        write_image(working_directory / "in" / name, make_scene())
    (working_directory / "in" / "notes.txt").write_text("not an image")
    (working_directory / "in" / "._a.png").write_bytes(b"left by macOS")
    for _ in range(2):  # the second run must not read the output images of the first
        assert run_detect("in", "--json", "out.json", "--save", "in/boxes").code == 0
        assert [entry["file_name"] for entry in read_results()] == [
            "B.JPG",
            "a.png",
            "day 2/a.png",
            "nebel [red] ü.png",
        ]
    for entry in read_results():
        assert (entry["category_name"], entry["score"]) == ("car", pytest.approx(0.9, abs=0.01))
        assert entry["bbox"] == pytest.approx(EXPECTED_XYWH, abs=2)
        assert (cv2.imread(f"in/boxes/{entry['file_name']}") != cv2.imread(f"in/{entry['file_name']}")).any()


@pytest.mark.parametrize("tracking", [True, False])
def test_video_results_have_frame_indices_and_omit_blank_frames(run_detect, working_directory, tracking):
    with open_video_writer(working_directory / "drive.mp4", 10) as write_frame:
        for index in range(6):
            write_frame(make_scene(box=(100 + 4 * index, 60, 180 + 4 * index, 140)) * (index != 3))
    result = run_detect(
        "drive.mp4", "--json", "out.json", "--save", "saved", "--tracking" if tracking else "--no-tracking"
    )
    assert result.code == 0
    assert "1 blank frame, first at 3" in result.err
    assert [entry["frame"] for entry in read_results()] == [0, 1, 2, 4, 5]
    track_ids = {entry.get("track_id") for entry in read_results()}
    assert len(track_ids) == 1
    assert (None not in track_ids) == tracking
    assert len(list(VideoReader(working_directory / "saved" / "drive.mp4"))) == 6


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("x.jpg", b""),
        ("x.png", b"text"),
        ("x.mp4", b""),
        ("x.mp4", b"text" * 99),
        ("x.png", cv2.imencode(".png", make_scene())[1].tobytes()[:300]),
    ],
)
def test_invalid_file_prints_one_error_line_and_other_files_are_processed(working_directory, name, content):
    (working_directory / "in" / name).write_bytes(content)
    write_image(working_directory / "in" / "z.png", make_scene())
    command = [Path(sys.executable).with_name("dyolo"), "detect", "in", "--model=red.onnx", "--json=out.json"]
    # OpenCV reads its log level once, so this requires a new process.
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1
    # Before OpenCV 4.6, the FFmpeg log cannot be disabled.
    ignored_prefixes = ("Running", "[mov,") if cv2.__version__ < "4.6" else "Running"
    [line] = [line for line in result.stderr.splitlines() if not line.startswith(ignored_prefixes)]
    assert line.startswith(f"error: in/{name}: ")
    assert [entry["file_name"] for entry in read_results()] == ["a.png", "z.png"]


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["missing.jpg"], "missing.jpg: no such file"),
        (["red.onnx"], "not an image"),
        (["in", "--model", "in/a.png"], "not an ONNX file"),
        (["in", "--dehaze", "on"], "'always'"),
        (["in", "--backend", "cuda"], "'openvino'"),
        (["in", "--min-score", "2"], "--min-score"),
        (["in", "--min-score", "nan"], "score"),
        (["in", "--save", "in"], "would be overwritten"),
        (["in/a.png", "--save", "link"], "would be overwritten"),
        (["in", "--save", "red.onnx"], "is a file"),
        (["in", "--save", "in/night"], "would be overwritten"),
        (["in", "--json", "pipe"], "regular file"),
        (["in", "--json", "in/a.png"], "specify another file"),
        (["in", "--json", "red.onnx"], "specify another file"),
        (["in", "--json", "red.onnx/out.json"], "red.onnx"),
    ],
)
def test_invalid_arguments_print_one_error_line_and_modify_no_file(
    run_detect, working_directory, arguments, expected_message
):
    (working_directory / "link").symlink_to("in")
    write_image(working_directory / "in" / "night" / "a.png", make_scene())
    os.mkfifo("pipe")
    (working_directory / "out.json").write_text("earlier results")
    original_contents = read_all_files(working_directory)
    result = run_detect("--json", "out.json", *arguments)
    assert result.code != 0
    [line] = [line for line in result.err.splitlines() if not line.startswith("Running")]
    assert expected_message in line
    assert read_all_files(working_directory) == original_contents


def test_blank_image_is_reported_with_its_path(run_detect, working_directory):
    write_image(working_directory / "in" / "covered.png", np.zeros((100, 100, 3), np.uint8))
    result = run_detect("in")
    assert "covered.png: the image is blank" in result.err
    assert result.out == "1 frame processed: car 1\n1 frame blank, with no result\n"


def test_symlinked_directories_are_visited_once(run_detect, working_directory):
    write_image(working_directory / "elsewhere" / "b.png", make_scene())
    (working_directory / "in" / "night").symlink_to(working_directory / "elsewhere")
    (working_directory / "in" / "loop").symlink_to(working_directory / "in")
    assert run_detect("in", "--json", "out.json").code == 0
    assert [entry["file_name"] for entry in read_results()] == ["a.png", "night/b.png"]


def test_backend_error_includes_file_path(run_detect, working_directory):
    result = run_detect(
        "in", "--model", write_constant_detector(working_directory / "nan.onnx", [[9, 9, 9, 9, np.nan, 0]])
    )
    assert (result.code, result.out) == (1, "")
    assert "in/a.png: openvino returned values that are not finite" in result.err


def test_models_command_lists_default_model(dyolo):
    models = {entry["name"]: entry for entry in json.loads(dyolo("models", "--json").out)}
    assert f"{models['default']['parameters']:,}" in dyolo("models").out


def test_command_import_does_not_load_numpy_opencv_onnx_or_rclpy():
    script = (
        "import sys, dyolo_ros.commands.main; print(*{'numpy', 'cv2', 'onnx', 'rclpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


def test_default_model_reaches_minimum_ap50_on_dawn_fog(dyolo, shared, working_directory):
    dataset_directory = shared / "dawn-fog"
    result = dyolo("detect", dataset_directory / "JPEGImages", "--min-score", "0.001", "--json", "out.json")
    assert result.code == 0
    score_output = subprocess.check_output(
        [sys.executable, shared.parent / "tools/score.py", dataset_directory, "out.json"], text=True
    )
    assert float(score_output.split("pooled=")[1]) >= 0.65
