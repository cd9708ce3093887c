"""The options of replay that concern thresholds, calibration and the time to collision."""

import math

import pytest
from support import bags
from support.detectors import make_scene


@pytest.fixture
def approach_bag(tmp_path):
    """Return a bag in which a car, 3 m to the right, approaches from 20 m at 8 m/s."""
    records = [bags.make_camera_info_record(0, d=[-0.2, 0.0, 0.0, 0.0, 0.0])]
    records.append(bags.make_static_transform_record(0, 1.5, parent="base_link"))
    for index in range(12):
        depth = 20 - 0.8 * index
        box = (160 + 300 * 2.1 / (depth + 4.4), 96, 160 + 300 * 3.9 / depth, 96 + 300 * 1.5 / depth)
        scene = make_scene(box=[round(edge) for edge in box])
        scene[:8, :8, :2] = 16 * index
        records.append(bags.make_image_record(index, scene))
    return bags.write_mcap(tmp_path / "approach.mcap", records)


def read_last_message(result, topic):
    return bags.read_mcap(result.output_path)[topic][-1][1]


def test_summary_names_the_missing_ground_frame_and_the_existing_frames(run_replay, approach_bag):
    (warning,) = [line for line in run_replay(approach_bag).err.splitlines() if "ground frame" in line]
    assert "'base_footprint'" in warning
    assert warning.endswith("base_link, optical")
    assert "ground frame" not in run_replay(approach_bag, "--ground-frame", "base_link", output_name="b").err


def test_corridor_half_width_applies_to_the_time_to_collision(run_replay, approach_bag):
    assert read_last_message(run_replay(approach_bag), "/front/time_to_collision").data == math.inf
    result = run_replay(approach_bag, "--corridor-half-width", 3, output_name="wide")
    assert read_last_message(result, "/front/time_to_collision").data == pytest.approx(1.4, rel=0.25)
    result = run_replay(approach_bag, "--corridor-half-width", -1, output_name="negative")
    assert (result.code, "corridor_half_width" in result.err) == (1, True)


def test_camera_rectified_selects_the_lens_model_and_removes_the_ambiguity(run_replay, approach_bag):
    poses = {}
    for value in ("auto", "raw", "rectified"):
        result = run_replay(approach_bag, "--camera-rectified", value, output_name=value)
        poses[value] = read_last_message(result, "/front/detections").detections[0].results[0].pose
    assert poses["auto"].pose.position.z == poses["raw"].pose.position.z < poses["rectified"].pose.position.z
    assert poses["auto"].covariance[14] > poses["raw"].covariance[14]


def test_class_min_scores_apply_to_detections_and_label_info(run_replay, source_bag):
    result = run_replay(source_bag, "--class-min-scores", "car=0.95")
    assert read_last_message(result, "/front/detections").detections == []
    assert read_last_message(result, "/dyolo_perception/label_info").threshold == pytest.approx(0.95)
