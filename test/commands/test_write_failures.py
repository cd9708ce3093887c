"""A full disk, a signal or a failed allocation loses neither earlier outputs nor finished results."""

import json
import resource
import signal
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import bags
from support.detectors import make_scene, write_red_detector
from support.photographs import read_photograph

from dyolo_ros.bags.reader import BagReader
from dyolo_ros.commands.jobs import detection
from dyolo_ros.imaging.media_files import VideoReader, open_video_writer, write_image

VIDEO_FRAME_COUNT = 12


@contextmanager
def limit_file_size(byte_count):
    """Make each write beyond `byte_count` fail, as on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def write_video(path):
    with open_video_writer(path, 10) as write_frame:
        for index in range(VIDEO_FRAME_COUNT):
            write_frame(make_scene(box=bags.get_red_box(index)))


def read_file_names(path):
    return [entry["file_name"] for entry in json.loads(Path(path).read_text())]


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_red_detector(tmp_path / "red.onnx")
    write_image(Path("in/a.png"), make_scene())
    write_video(Path("in/b.mp4"))
    write_image(Path("in/c.png"), make_scene())


@pytest.mark.parametrize("missing_byte_count", [1, 40, 300, 1000, 5000])
def test_video_that_lacks_any_bytes_does_not_replace_earlier_file(missing_byte_count):
    path = Path("in/b.mp4")
    content = path.read_bytes()
    with limit_file_size(len(content) - missing_byte_count), pytest.raises(OSError, match=r"b\.mp4"):
        write_video(path)
    assert path.read_bytes() == content
    assert len(list(path.parent.iterdir())) == 3


@pytest.mark.parametrize("command", [["detect", "--model=red.onnx"], ["dehaze"]])
@pytest.mark.parametrize("name", ["a.png", "b.mp4"])
def test_full_disk_exits_with_1_and_keeps_earlier_output(dyolo, command, name):
    arguments, output_path = [*command, f"in/{name}", "--save", "out"], Path("out", name)
    assert dyolo(*arguments).code == 0
    content = output_path.read_bytes()
    with limit_file_size(len(content) // 2):
        result = dyolo(*arguments)
    assert result.code == 1
    assert f"error: {output_path}: " in result.err
    assert output_path.read_bytes() == content


def test_replay_video_on_full_disk_exits_with_1_and_keeps_bag(dyolo):
    frames = [np.roll(read_photograph(640, 480), 97 * index, axis=1) for index in range(8)]
    bags.write_mcap(Path("in.mcap"), [bags.make_image_record(*item) for item in enumerate(frames)])
    arguments = ["replay", "in.mcap", "--model=red.onnx"]
    assert dyolo(*arguments, "--out=first.mcap", "--video=first.mp4").code == 0
    with limit_file_size(Path("first.mp4").stat().st_size - 10):
        result = dyolo(*arguments, "--out=second.mcap", "--video=second.mp4")
    assert result.code == 1
    assert "second.mp4: cannot write the video" in result.err
    assert not Path("second.mp4").exists()
    assert len(bags.read_mcap(Path("second.mcap"))["/front/detections"]) == len(frames)


@pytest.mark.parametrize(("write_bag", "suffix"), [(bags.write_sqlite, ".db3"), (bags.write_mcap, ".mcap")])
@pytest.mark.parametrize("is_single_file", [False, True])
def test_failed_replay_declares_only_messages_that_it_contains(dyolo, write_bag, suffix, is_single_file):
    write_bag(Path(f"in{suffix}"), [bags.make_image_record(index) for index in range(40)])
    output_path = Path("out" + suffix * is_single_file)
    with limit_file_size(1 << 21):
        result = dyolo("replay", f"in{suffix}", "--model=red.onnx", "--copy", "--out", output_path)
    assert result.code == 1
    assert str(output_path) in result.err
    assert output_path.exists()
    assert not list(Path().rglob("metadata.yaml")) + list(Path().glob("*.active"))
    if suffix == ".mcap":
        with BagReader(output_path) as bag:
            assert 0 < bag.message_counts.total() == len(list(bag.read_messages()))


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_writes_partial_results_beside_earlier_ones(dyolo, monkeypatch, signal_number):
    def draw_and_signal(image, detections):
        if detections.track_ids is not None:
            signal.raise_signal(signal_number)
        return image

    arguments = ["detect", "in", "--model=red.onnx", "--json=out.json", "--save=out"]
    previous_handler = signal.signal(signal_number, signal.default_int_handler)  # it may be ignored
    with monkeypatch.context() as patch:
        patch.setattr(detection, "draw_detections", draw_and_signal)
        assert dyolo(*arguments).code == 128 + signal_number
    assert read_file_names("out.json") == ["a.png", "b.mp4"]
    assert dyolo(*arguments).code == 0
    monkeypatch.setattr(detection, "draw_detections", draw_and_signal)
    assert dyolo(*arguments).code == 128 + signal_number
    signal.signal(signal_number, previous_handler)
    assert len(read_file_names("out.json")) == VIDEO_FRAME_COUNT + 2
    assert read_file_names("out.partial.json") == ["a.png", "b.mp4"]
    frame_counts = [len(list(VideoReader(Path("out", name)))) for name in ("b.mp4", "b.partial.mp4")]
    assert frame_counts == [VIDEO_FRAME_COUNT, 1]


@pytest.mark.parametrize("function_name", ["imdecode", "imencode"])
@pytest.mark.parametrize(
    "allocate",
    [lambda: bytearray(1 << 60), lambda: cv2.resize(np.zeros((1, 1, 3)), (1 << 26, 1 << 26))],
    ids=["python", "opencv"],
)
def test_failed_allocation_fails_only_its_file(dyolo, monkeypatch, function_name, allocate):
    function, calls = getattr(cv2, function_name), iter([allocate])
    monkeypatch.setattr(cv2, function_name, lambda *arguments: next(calls, lambda: function(*arguments))())
    result = dyolo("detect", "in", "--model=red.onnx", "--json=out.json", "--save=out")
    assert result.code == 1
    assert "in/a.png: not enough memory" in result.err
    assert read_file_names("out.json")[-1] == "c.png"
