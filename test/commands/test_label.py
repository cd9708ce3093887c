import json
import signal
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
from pycocotools.coco import COCO
from support import bags
from support.detectors import make_rotated_scene, make_scene, write_red_detector

from dyolo_ros.bags import frame_reader
from dyolo_ros.commands.jobs.labelling import label_inputs
from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.datasets.layouts import read_dataset
from dyolo_ros.imaging.media_files import open_video_writer, read_image, write_image
from dyolo_ros.labelling import time_limit
from dyolo_ros.labelling.teacher import Teacher

LABEL_PATH = Path("out/labels.json")


@pytest.fixture
def run_label(dyolo, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_red_detector(tmp_path / "red.onnx")
    write_image(Path("in/a.png"), make_scene())
    bags.write_mcap(Path("drive.mcap"), [bags.make_image_record(index) for index in range(60)])
    return lambda *arguments: dyolo(
        "label", "--model=red.onnx", "--student=red.onnx", "--out=out", *arguments
    )


def read_labels(path=LABEL_PATH):
    return json.loads(path.read_text())


def test_images_keep_their_names_and_unusable_ones_are_left_out(run_label):
    write_image(Path("in/day/a.png"), make_scene())
    write_image(Path("in/blank.png"), np.zeros((192, 320, 3), np.uint8))
    Path("in/bad.jpg").write_text("text")
    Path("in/bad.mp4").write_text("text")
    result = run_label("in")
    assert result.code == 1
    assert all(f"in/{name}: " in result.err for name in ("blank.png", "bad.jpg", "bad.mp4"))
    assert "Model-labelled" in read_labels()["info"]["description"]
    assert [image["file_name"] for image in COCO(LABEL_PATH).imgs.values()] == ["a.png", "day/a.png"]
    for image in read_dataset(Path("out")).images:
        assert image.path.read_bytes() == Path("in/a.png").read_bytes()
        assert (image.names, image.xyxy.tolist()) == (("car",), [[100, 60, 180, 140]])


def test_bag_labels_score_the_bag_and_the_dataset(run_label, dyolo):
    assert run_label("drive.mcap", "--max-frames=4").code == 0
    indices = [int(Path(image["file_name"]).stem[-6:]) for image in read_labels()["images"]]
    assert len(indices) == len(list(Path("out/images").iterdir())) == 4
    assert min(np.diff(indices)) >= 5
    for arguments in (["out"], ["drive.mcap", "--labels", LABEL_PATH]):
        assert dyolo("eval", *arguments, "--model=red.onnx", "--fail-under=ap50_95=0.9").code == 0


def test_only_selected_frames_are_decoded_after_the_scan(run_label):
    with patch.object(
        frame_reader, "decode_image_message", wraps=frame_reader.decode_image_message
    ) as decode:
        assert run_label("drive.mcap", "--max-frames=2", "--context-frames=0").code == 0
    assert decode.call_count == 60 + 3 + 2  # scanned, compared and labelled


def test_video_frames_are_written_upright_and_masked_without_duplicates(run_label):
    scene = make_rotated_scene(90)
    write_image(Path("mask.png"), scene.mask)
    with open_video_writer(Path("drive.mp4"), 10) as write_frame:
        for _ in range(20):
            write_frame(scene.frame)
    assert run_label("drive.mp4", "--camera-rotation=90", "--camera-mask=mask.png").code == 0
    [image] = read_dataset(Path("out")).images
    assert image.xyxy[0] == pytest.approx([102, 62, 182, 142], abs=2)
    assert read_image(image.path)[175:].std() < 2


def test_interrupted_run_resumes_without_repeating_work(run_label, monkeypatch):
    detect_candidates, calls = Teacher.detect_candidates, []

    def count_and_signal(teacher, image):
        calls.append(image)
        if len(calls) == signal_call_count:
            signal.raise_signal(signal.SIGTERM)
        return detect_candidates(teacher, image)

    monkeypatch.setattr(Teacher, "detect_candidates", count_and_signal)
    arguments, signal_call_count = ["drive.mcap", "--max-frames=4"], 0
    assert run_label(*arguments, "--out=reference").code == 0
    expected_call_count, signal_call_count = len(calls), len(calls) - 8
    calls.clear()
    assert run_label(*arguments).code == 128 + signal.SIGTERM
    assert 0 < len(read_labels()["images"]) < 4
    assert run_label(*arguments).code == 0
    assert len(calls) == expected_call_count
    assert read_labels() == read_labels(Path("reference/labels.json"))


def test_edited_labels_and_other_content_are_never_overwritten(run_label):
    assert run_label("in").code == run_label("in").code == 0
    assert "differs in its inputs" in run_label("drive.mcap").err
    LABEL_PATH.write_text(edited_text := LABEL_PATH.read_text().replace("car", "van"))
    assert "has been edited" in run_label("in").err
    assert LABEL_PATH.read_text() == edited_text
    assert "is not empty" in run_label("in", "--out=in").err


def test_output_inside_input_directory_is_not_labelled_again(run_label):
    for _ in range(2):
        assert "1 image, 1 label" in run_label("in", "--out=in/out").out


def test_time_limit_is_shared_between_inputs(run_label, monkeypatch):
    clock, detect_candidates = SimpleNamespace(seconds=0), Teacher.detect_candidates

    def detect_in_one_second(teacher, image):
        clock.seconds += 1
        return detect_candidates(teacher, image)

    monkeypatch.setattr(time_limit, "time", SimpleNamespace(monotonic=lambda: clock.seconds))
    monkeypatch.setattr(Teacher, "detect_candidates", detect_in_one_second)
    paths = [Path("first.mcap"), Path("second.mcap")]
    for path, frame in zip(paths, (make_scene(), make_scene()[::-1]), strict=True):
        records = [bags.make_image_record(index, np.roll(frame, 2 * index, 1)) for index in range(60)]
        bags.write_mcap(path, records)
    options = {"model": "red.onnx", "student_model": "red.onnx", "context_frame_count": 0, "max_frames": 16}
    label_inputs(paths, Path("out"), timeout_seconds=8, **options)
    assert 8 <= clock.seconds <= 9  # one frame is prefetched
    assert {image["source"] for image in read_labels()["images"]} == {"first.mcap", "second.mcap"}
    with pytest.raises(InputError, match="no frame could be labelled"):
        label_inputs(paths, Path("other"), timeout_seconds=0, **options)
