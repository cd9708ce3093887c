import json
import sys

import pytest
from support.detectors import write_red_detector

from dyolo_ros.evaluation.benchmark.timing import BenchmarkTarget, run_interleaved_benchmark


def test_targets_alternate_on_same_frames_and_warmup_is_excluded():
    calls = []

    def make_target(name, seconds):
        def measure_frames(indices):
            calls.append((name, list(indices)))
            return [{"total": 9.0 if index < 2 else seconds} for index in range(len(indices))]

        return BenchmarkTarget(name, measure_frames)

    results = run_interleaved_benchmark(
        [make_target("a", 0.01), make_target("b", 0.03)], distinct_frame_count=7, frame_count=30
    )
    assert [name for name, _ in calls] == ["a", "b", "a", "b"]
    assert calls[2][1] == calls[3][1] == [index % 7 for index in range(18, 30)]
    assert (results["a"]["total"].p99_ms, results["b"]["total"].p50_ms) == pytest.approx((10, 30))


def test_bench_reports_latency_per_stage(dyolo, tmp_path):
    result = dyolo(
        "bench",
        "--model",
        write_red_detector(tmp_path / "model.onnx"),
        "--frames",
        "3",
        "--json",
        tmp_path / "bench.json",
    )
    [stages] = json.loads((tmp_path / "bench.json").read_text())["latency"].values()
    assert list(stages) == ["resize", "visibility", "inference", "nms", "total"]
    assert all(0 < stage["p50_ms"] <= stages["total"]["p99_ms"] for stage in stages.values())
    assert f"{stages['total']['p50_ms']:.2f}" in result.out


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--size", "720p"], "WIDTHxHEIGHT"),
        (["--peer", "nowhere"], "not a Python"),
        (["--peer", sys.prefix], "ultralytics"),
    ],
)
def test_bench_reports_invalid_arguments(dyolo, tmp_path, arguments, expected_message):
    result = dyolo("bench", "--model", write_red_detector(tmp_path / "model.onnx"), *arguments)
    assert result.code == 1
    assert expected_message in result.err.splitlines()[-1]
