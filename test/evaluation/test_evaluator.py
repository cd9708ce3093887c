import sys

import numpy as np
import pytest
from support import bags, labelled
from support.labelled import RED_BOX


def test_dataset_metrics_match_expected_values(run_eval, car_dataset):
    result = run_eval(car_dataset)
    accuracy = result.accuracy
    assert (result.code, result.json["frames"], accuracy["boxes"]) == (0, 4, 4)
    assert (accuracy["precision"], accuracy["recall"]) == (0.75, 0.75)
    assert accuracy["confusion"] == [[3, 1], [1, 0]]
    assert accuracy["ap50"] == accuracy["classes"]["car"]["ap50"] == pytest.approx(76 / 101)
    assert [score["ap50"] for score in accuracy["by_size"].values()] == pytest.approx([0, 1, None])
    assert sum(score["boxes"] for score in accuracy["by_visibility"].values()) == 4
    assert result.json["results"][0]["latency_ms"]["p95"] > 0
    assert "0.752" in result.out


def test_min_score_changes_recall_but_not_ap(run_eval, car_dataset):
    low_result, high_result = run_eval(car_dataset, "--min-score", 0.5, "--min-score", 0.95).json["results"]
    assert (low_result["name"], high_result["name"]) == ("red, min-score 0.5", "red, min-score 0.95")
    assert low_result["accuracy"]["ap50"] == high_result["accuracy"]["ap50"]
    assert (high_result["accuracy"]["recall"], high_result["accuracy"]["precision"]) == (0, None)
    difference = high_result["accuracy"]["differences"]["recall"]
    assert difference["low"] <= difference["value"] == -0.75 <= difference["high"] < 0


def test_blank_and_unreadable_frames_are_excluded_from_metrics(run_eval, car_dataset):
    labelled.write_image_file(car_dataset / "JPEGImages" / "d.jpg", np.zeros((192, 320, 3), np.uint8))
    result = run_eval(car_dataset)
    assert (result.code, result.accuracy["boxes"], result.accuracy["recall"]) == (0, 3, 1)
    (car_dataset / "JPEGImages" / "c.jpg").write_text("no image")
    result = run_eval(car_dataset)
    assert (result.code, result.json["skipped"]) == (1, {"blank": 1, "unreadable": 1, "before_keyframe": 0})
    assert "c.jpg: not an image" in result.err


def test_blank_lines_before_xml_declaration_do_not_change_metrics(run_eval, car_dataset):
    expected_accuracy = run_eval(car_dataset).accuracy
    for path in car_dataset.rglob("*.xml"):
        body = path.read_bytes().split(b"?>")[-1]
        path.write_bytes(b'\xef\xbb\xbf\r\n<?xml version="1.0"?>' + body)
    assert run_eval(car_dataset).accuracy == expected_accuracy


def test_unlabelled_bag_has_timeline_and_no_accuracy(run_eval, write_bag):
    blank_record = bags.make_image_record(60, np.zeros((192, 320, 3), np.uint8))
    bag_path = write_bag(
        blank_record, bags.make_ground_truth_record(0, [("car", RED_BOX)], "/other/detections")
    )
    result = run_eval(bag_path)
    timeline = result.json["timelines"]["/front/image_raw"]
    assert (result.code, result.accuracy) == (0, None)
    assert (timeline["seconds"], timeline["objects"]) == ([0, 2.5, 5, 6], {"red": [1, 1, 1, None]})
    values = timeline["visibility"] + timeline["latency_ms"]["red"]
    assert [value is None for value in values] == [0, 0, 0, 1] * 2
    assert "--labels: /other/detections" in result.err
    assert run_eval(bag_path, "--fail-under", "0").code == 1
    assert run_eval(bag_path, "--labels", "/other/detections").json["scored_frames"] == 1


def test_report_option_overwrites_only_a_previous_report(run_eval, car_dataset, tmp_path):
    assert [run_eval(car_dataset, "--report", tmp_path / "report.html").code for _ in range(2)] == [0, 0]
    (tmp_path / "index.html").write_text("user content")
    assert run_eval(car_dataset, "--report", tmp_path / "index.html").code == 1
    assert (tmp_path / "index.html").read_text() == "user content"


def test_json_option_does_not_overwrite_label_file(dyolo, red_model_path, tmp_path):
    label_path = labelled.write_coco_dataset(tmp_path) / "annotations" / "instances_val2017.json"
    original_text = label_path.read_text()
    assert dyolo("eval", tmp_path, "--model", red_model_path, "--json", label_path).code == 1
    assert label_path.read_text() == original_text
    arguments = ["eval", label_path, "--model", red_model_path, "--json", tmp_path / "out.json"]
    assert [dyolo(*arguments).code for _ in range(2)] == [0, 0]


def test_missing_report_extra_prints_install_command(run_eval, car_dataset, monkeypatch):
    monkeypatch.setitem(sys.modules, "faster_coco_eval", None)
    assert "pip install faster-coco-eval" in run_eval(car_dataset).err
