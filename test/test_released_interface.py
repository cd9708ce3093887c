"""Tests that the interface shown in the released documentation still works.

The expected names are copied from that documentation. Changing one breaks users' programs, and requires an
upgrade step in the changelog. `dyolo-train` is not covered, because the training package is optional.
"""

import ast
import json
import runpy
import shlex
from importlib import import_module
from importlib.metadata import entry_points
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest
import typer

from demo.clip import get_street_clip_path
from dyolo_ros import Detections, DyoloError, Pipeline
from dyolo_ros.errors import BlankFrameError
from dyolo_ros.evaluation.datasets.layouts import read_dataset
from dyolo_ros.imaging.media_files import VideoReader, write_image
from dyolo_ros.perception.calibration import Calibration, Mount
from dyolo_ros.perception.stream import Stream
from dyolo_ros.resources import get_data_directory
from dyolo_ros.ros.parameters.schema import PARAMETER_SPECS

APPLICATION_MODULES = {
    "dyolo": "dyolo_ros.commands.main",
    "demo": "demo.__main__",
    "benchmarks.nodes": "benchmarks.nodes.__main__",
    "benchmarks.soak": "benchmarks.soak.__main__",
}
MODEL_OPTIONS = "--model dyolo --class-names car,bus --dehaze always --backend openvino --min-score 0.5"
COMMAND_LINES = [
    f"dyolo detect photos/ drive.mp4 --json boxes.json --save annotated/ --no-tracking {MODEL_OPTIONS}",
    *(f"dyolo detect a.jpg --tracking --dehaze {mode}" for mode in ("auto", "never")),
    *(
        f"dyolo detect a.jpg --backend {name}"
        for name in ("auto", "tensorrt", "tensorrt-int8", "openvino-float")
    ),
    "dyolo dehaze photos/ drive.mp4 --save dehazed/",
    "dyolo node --ros-args -p cameras:=[/front/image_raw,/rear/image_raw/compressed]",
    f"dyolo replay drive/ --out seen/ --copy --video seen.mp4 --no-tracking {MODEL_OPTIONS}",
    "dyolo replay drive/ --out seen.mcap --camera /a --camera /b --ground-frame road --tracking",
    "dyolo replay drive/ --out seen/ --camera-info /a --output-prefix /b",
    "dyolo replay drive/ --out seen/ --camera-height 1.5 --camera-pitch 0.1",
    f"dyolo eval drive/ --labels labels.json --report drive.html --json out.json --camera /a {MODEL_OPTIONS}",
    "dyolo eval RTTS/ --split test --alias van=car --ignore truck --dehaze never --dehaze always",
    "dyolo eval drive/ --fail-under 0.5 --fail-under recall=0.8 --max-latency 20 --no-tracking",
    "dyolo bench frames/ --peer peer --json speed.json --size 640x480",
    "dyolo bench --model dyolo --dehaze always --backend openvino-float",
    "dyolo models --json",
    "dyolo build-engine --model yolov8n.onnx --cameras 4 --backend tensorrt-int8",
    "dyolo doctor",
    "dyolo doctor /front/image_raw",
    "demo street -p backend:=openvino",
    "demo images photos/ --json boxes.json -p min_score:=0.01",
    "benchmarks.nodes --peer peer --seconds 2 --frames 100 --size 3840x2160 --rate 15 -p min_score:=0.01",
    "benchmarks.nodes --row latency --row scaling",
    "benchmarks.soak",
]
NODE_PARAMETERS = {
    "cameras": ["/front/image_raw", "/rear/image_raw/compressed"],
    "model": "lite-yolov5s",
    "class_names": ["car", "bus"],
    "backend": "openvino-float",
    "autostart": False,
    "min_score": 0.01,
    "classes": ["person"],
    "dehaze": "always",
    "tracking": False,
    "output_prefixes": ["/front"],
    "camera_info_topics": ["/front/camera_info"],
    "camera_heights": [1.5],
    "camera_pitches": [0.05],
    "ground_frame": "base_footprint",
    "camera_timeout": 1.5,
    "debug_rate": 10.0,
    "debug_size": 640,
}
LAUNCH_ARGUMENTS = {
    "perception.launch.py": {
        "params_file",
        "namespace",
        "use_sim_time",
        "rviz",
        "fixed_frame",
        *NODE_PARAMETERS,
    },
    "bag.launch.py": {"bag", "cameras", "rate", "delay"},
}
BENCHMARK_NAMES = ("nodes", "soak", "overhead", "overlap", "replay", "dehazing")
CONFIG_FILES = {"perception.yaml", "perception.rviz", "large_images.xml", "large_images_localhost.xml"}


@pytest.fixture(scope="module")
def frame():
    """Return a frame of the street clip that contains cars."""
    return next(islice(VideoReader(get_street_clip_path()), 150, None))


@pytest.fixture(scope="module")
def pipeline():
    with Pipeline(model="default", dehaze="auto", cameras=4) as opened_pipeline:
        yield opened_pipeline


def test_pipeline_returns_detections_with_the_documented_fields(pipeline, frame):
    detections = pipeline(frame)

    assert isinstance(detections, Detections)
    assert "car" in detections.names
    assert detections.xyxy.shape == (len(detections.names), 4)
    assert detections.scores.shape == detections.class_ids.shape == (len(detections.names),)
    assert 0 < detections.visibility <= 1
    assert detections.condition.value in ("clear", "foggy")
    assert sum(detections.seconds.values()) > 0
    assert len(detections[detections.scores == detections.scores[0]].names) == 1


def test_pipeline_accepts_the_documented_keywords(frame):
    class_names = ["person", "bicycle", "car", "motorbike", "bus", "truck"]
    with Pipeline(backend="openvino", min_score=0.1, classes=["car"], class_names=class_names) as pipeline:
        assert set(pipeline(frame).names) == {"car"}


def test_batch_steps_return_the_result_of_a_direct_call(pipeline, frame):
    tasks = [pipeline.prepare(frame), pipeline.prepare(frame)]
    pipeline.detect(tasks)
    stream = Stream(pipeline)
    prepared_frame = stream.prepare(frame, 0.0)
    pipeline.detect([prepared_frame.task])

    for detections in (*(task.result() for task in tasks), stream.finish(prepared_frame)):
        assert list(detections.names) == list(pipeline(frame).names)


def test_stream_returns_track_ids_and_positions(pipeline, frame):
    k = [800, 0, 640, 0, 800, 360, 0, 0, 1]
    calibration = Calibration(width=1280, height=720, k=k, d=[0] * 5, p=[0] * 12, r=[0] * 9, roi=(0, 0, 0, 0))
    stream = Stream(pipeline, calibration=calibration, mount=Mount.from_pitch(height=1.5, pitch=0.05))

    detections = stream(cv2.resize(frame, (1280, 720)), stamp=0.0)

    assert sorted(detections.track_ids) == list(range(1, len(detections.names) + 1)) != []
    assert detections.positions.shape == (len(detections.names), 3)
    assert detections.covariances.shape == (len(detections.names), 3, 3)


def test_blank_and_invalid_frames_raise_the_documented_errors(pipeline):
    blank_frame = np.zeros((96, 160, 3), np.uint8)

    detections = pipeline(blank_frame)

    assert (detections.visibility, detections.condition.name) == (0, "BLANK")
    with pytest.raises(BlankFrameError):
        Stream(pipeline)(blank_frame, stamp=0.0)
    with pytest.raises(DyoloError):
        pipeline(blank_frame[:0])


def test_read_dataset_returns_images_with_the_documented_fields(frame, tmp_path):
    write_image(tmp_path / "images" / "test" / "0.png", frame[:100, :200])
    (tmp_path / "labels" / "test").mkdir(parents=True)
    (tmp_path / "labels" / "test" / "0.txt").write_text("0 0.5 0.5 0.5 0.5")
    (tmp_path / "data.yaml").write_text("test: images/test\nnames: [car]")

    (image,) = read_dataset(tmp_path, "test").images

    assert (image.path.name, list(image.names), list(image.ignored)) == ("0.png", ["car"], [False])
    assert image.xyxy.tolist() == [[50, 25, 150, 75]]


@pytest.mark.parametrize("command_line", COMMAND_LINES)
def test_documented_command_line_is_parsed(command_line):
    program, *arguments = shlex.split(command_line)
    command = typer.main.get_command(import_module(APPLICATION_MODULES[program]).app)
    if hasattr(command, "commands"):
        command = command.commands[arguments.pop(0)]

    context = command.make_context(program, arguments)  # raises for an unknown option or an invalid value

    assert context.args == []


def test_models_command_lists_the_documented_names(dyolo):
    names = {model["name"] for model in json.loads(dyolo("models", "--json").out)}

    assert names >= {"default", "dyolo", "lite-yolov5s", "aod-net"}


@pytest.mark.parametrize("name", ["dyolo", "perception_node"])
def test_console_script_resolves_to_a_function(name):
    assert callable(entry_points(group="console_scripts")[name].load())


@pytest.mark.parametrize("name", ["demo", *(f"benchmarks.{name}" for name in BENCHMARK_NAMES)])
def test_module_is_importable_and_has_a_main_guard(name):
    """Do not run the module, because a benchmark takes minutes."""
    if name == "benchmarks.dehazing":
        pytest.importorskip("dyolo_training", reason="the training package requires Python 3.12")
    module = import_module(f"{name}.__main__" if find_spec(name).submodule_search_locations else name)

    last_statement = ast.parse(Path(module.__file__).read_bytes()).body[-1]

    assert ast.unparse(last_statement).startswith("if __name__ == '__main__':")


@pytest.mark.parametrize(("name", "value"), NODE_PARAMETERS.items())
def test_node_parameter_accepts_a_documented_value(name, value):
    expected_value = tuple(value) if isinstance(value, list) else value

    assert PARAMETER_SPECS[name].parse_value(name, value) == expected_value


def test_documented_launch_and_config_files_exist():
    assert {path.name for path in get_data_directory("config").iterdir()} >= CONFIG_FILES
    assert {path.name for path in get_data_directory("launch").iterdir()} >= LAUNCH_ARGUMENTS.keys()


@pytest.mark.parametrize("file_name", LAUNCH_ARGUMENTS)
def test_launch_file_declares_the_documented_arguments(file_name):
    pytest.importorskip("launch_ros", reason="launch_ros has no wheel")
    launch_module = runpy.run_path(str(get_data_directory("launch") / file_name))

    arguments = launch_module["generate_launch_description"]().get_launch_arguments()

    assert {argument.name for argument in arguments} >= LAUNCH_ARGUMENTS[file_name]
