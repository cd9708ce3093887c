"""A signal during `dyolo eval` loses neither the processed frames nor an earlier result."""

import json
import signal
from pathlib import Path

import pytest
from support import bags

from dyolo_ros.evaluation.evaluator import ModelEvaluation

FRAME_COUNT = 12


@pytest.mark.parametrize("has_earlier_result", [False, True])
def test_signal_writes_partial_results_with_a_failed_check(
    dyolo, red_model_path, tmp_path, monkeypatch, has_earlier_result
):
    def record_and_signal(evaluation, detections, record=ModelEvaluation.record_detections):
        record(evaluation, detections)
        assert callable(signal.getsignal(signal.SIGTERM)), "SIGTERM would end the test runner"
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.chdir(tmp_path)
    records = [
        record
        for index in range(FRAME_COUNT)
        for record in (
            bags.make_image_record(index),
            bags.make_ground_truth_record(index, [("car", bags.get_red_box(index))]),
        )
    ]
    bag_path = bags.write_mcap(tmp_path / "drive.mcap", records)
    arguments = ["eval", bag_path, "--model", red_model_path, "--json=out.json", "--report=out.html"]
    if has_earlier_result:
        assert dyolo(*arguments).code == 0
    earlier_contents = {path: path.read_bytes() for path in Path().glob("out.*")}
    monkeypatch.setattr(ModelEvaluation, "record_detections", record_and_signal)

    assert dyolo(*arguments).code == 128 + signal.SIGTERM

    stem = "out.partial" if has_earlier_result else "out"
    result = json.loads(Path(f"{stem}.json").read_text())
    expected_text = f"the run was interrupted after {result['frames']} of {FRAME_COUNT} frames"
    assert 0 < result["frames"] == result["scored_frames"] < FRAME_COUNT
    assert result["results"][0]["accuracy"]["recall"] == 1
    assert result["checks"] == [{"text": expected_text, "passed": False}]
    assert expected_text in Path(f"{stem}.html").read_text()
    assert {path: path.read_bytes() for path in earlier_contents} == earlier_contents
