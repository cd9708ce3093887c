"""Rotated and masked cameras in `detect`, `replay` and `eval`."""

import json

import cv2
import numpy as np
import pytest
from support import bags
from support.detectors import make_rotated_scene, write_red_detector

from dyolo_ros.imaging.media_files import open_video_writer


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    return write_red_detector(tmp_path_factory.mktemp("models") / "red.onnx")


@pytest.fixture
def rotated_scene(tmp_path):
    rotated_scene = make_rotated_scene(90)
    cv2.imwrite(str(tmp_path / "mask.png"), rotated_scene.mask)
    rotated_scene.options = "--camera-rotation", 90, "--camera-mask", tmp_path / "mask.png"
    return rotated_scene


@pytest.mark.parametrize(
    ("rotation", "tf_roll", "tf_parent", "options"),
    [
        (90, 90, "base_footprint", ()),
        (270, 270, "base_link", ()),
        (270, 0, "base_footprint", ("--camera-rotation", 270)),
        (0, 90, "base_footprint", ("--camera-rotation", 0)),
        (90, 90, "base_footprint", ("--camera-height", 1.5)),
    ],
)
def test_replay_takes_the_rotation_from_tf_or_the_option(
    dyolo, model_path, tmp_path, rotation, tf_roll, tf_parent, options
):
    rotated_scene = make_rotated_scene(rotation)
    cv2.imwrite(str(tmp_path / "mask.png"), rotated_scene.mask)
    transform_record = bags.make_static_transform_record(1, 1.5, tf_roll, tf_parent)
    source = bags.write_mcap(
        tmp_path / "in.mcap", [bags.make_image_record(0, rotated_scene.frame), transform_record]
    )
    options += "--camera-mask", tmp_path / "mask.png", "--model", model_path
    assert dyolo("replay", source, "--out", tmp_path / "out", *options).code == 0
    ((_, array),) = bags.read_mcap(tmp_path / "out")["/front/detections"]
    box = array.detections[0].bbox
    centre, size = (
        np.array([box.center.position.x, box.center.position.y]),
        np.array([box.size_x, box.size_y]),
    )
    assert [*(centre - size / 2), *(centre + size / 2)] == pytest.approx(rotated_scene.xyxy, abs=0.1)


def test_detect_rotates_and_masks_images_and_videos(dyolo, model_path, rotated_scene, tmp_path):
    cv2.imwrite(str(tmp_path / "frame.png"), rotated_scene.frame)
    with open_video_writer(tmp_path / "drive.mp4", 10) as write_frame:
        write_frame(rotated_scene.frame)
    inputs = tmp_path / "frame.png", tmp_path / "drive.mp4"
    result = dyolo(
        "detect", *inputs, "--json", tmp_path / "out.json", "--model", model_path, *rotated_scene.options
    )
    assert result.code == 0
    left, top, right, bottom = rotated_scene.xyxy
    boxes = [entry["bbox"] for entry in json.loads((tmp_path / "out.json").read_text())]
    assert boxes == [pytest.approx([left, top, right - left, bottom - top], abs=0.1)] * 2


@pytest.mark.parametrize("source_name", ["in.mcap", "labels.json"])
def test_eval_scores_in_source_pixels(dyolo, model_path, rotated_scene, tmp_path, source_name):
    records = [
        bags.make_image_record(0, rotated_scene.frame),
        bags.make_ground_truth_record(0, [("car", rotated_scene.xyxy)]),
    ]
    bags.write_mcap(tmp_path / "in.mcap", records)
    cv2.imwrite(str(tmp_path / "frame.png"), rotated_scene.frame)
    left, top, right, bottom = rotated_scene.xyxy
    labels = {
        "images": [{"id": 1, "file_name": "frame.png"}],
        "categories": [{"id": 1, "name": "car"}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [left, top, right - left, bottom - top]}],
    }
    (tmp_path / "labels.json").write_text(json.dumps(labels))
    arguments = "eval", tmp_path / source_name, "--model", model_path, "--fail-under", 0.99
    assert dyolo(*arguments, *rotated_scene.options).code == 0
    assert dyolo(*arguments).code == 3


def test_mask_of_another_aspect_ratio_fails_the_frame(dyolo, model_path, rotated_scene, tmp_path):
    cv2.imwrite(str(tmp_path / "frame.png"), np.rot90(rotated_scene.frame))
    result = dyolo("detect", tmp_path / "frame.png", "--model", model_path, *rotated_scene.options)
    assert result.code == 1
    assert "expected the aspect ratio" in " ".join(result.err.split())
