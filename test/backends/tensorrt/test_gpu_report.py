"""Tests of `dyolo doctor --gpu-report`, on a simulated GPU."""

import json

import pytest
from support.detectors import write_batchable_detector

from dyolo_ros.commands.jobs import gpu_report


@pytest.fixture
def report_path(tmp_path):
    return tmp_path / "report.json"


@pytest.fixture
def run_report(dyolo, simulated_tensorrt, report_path, tmp_path, monkeypatch):
    """Return a function that reports on one small model, and returns the command's result and the report."""
    model_path = write_batchable_detector(tmp_path / "small.onnx")
    monkeypatch.setattr(gpu_report, "list_shipped_models", lambda: {str(model_path): model_path})
    monkeypatch.setattr(gpu_report, "TIMED_RUN_COUNT", 2)

    def run_gpu_report():
        result = dyolo("doctor", "--gpu-report", report_path)
        return result, json.loads(report_path.read_text())

    return run_gpu_report


def test_report_measures_each_precision_and_batch_size_without_caching(
    run_report, replace_with_rtx, cache_directory
):
    replace_with_rtx()
    result, report = run_report()
    assert result.code == 0, result.out
    assert (report["gpu"]["name"], report["gpu"]["runtime"]) == ("Simulated GPU", "TensorRT-RTX")
    assert {"python", "cuda-bindings", "openvino"} <= set(report["versions"])
    configurations = [(engine["precision"], engine["batch_size"]) for engine in report["engines"]]
    assert configurations == [("fp16", 1), ("fp16", 4), ("fp32", 1), ("fp32", 4)]
    for engine in report["engines"]:
        assert engine["error"] is None
        assert 0 < engine["median_ms"] <= engine["p95_ms"]
        assert engine["max_score"] == engine["cpu_max_score"] == 0.9
    assert not (cache_directory / "tensorrt").exists()


def test_report_records_a_failure_and_continues(run_report, simulated_tensorrt):
    simulated_tensorrt.corrupt_output = lambda output, _: output * 0 if len(output) == 1 else output
    result, report = run_report()
    assert result.code == 1
    errors = [engine["error"] for engine in report["engines"]]
    assert all("does not match the CPU" in error for error in errors[::2])
    assert errors[1::2] == [None, None]


def test_report_detects_an_engine_that_fails_only_on_the_photograph(
    run_report, simulated_tensorrt, monkeypatch
):
    from dyolo_ros.commands.jobs import engine_measurement

    def build_engine(*arguments, build=engine_measurement.build_engine):
        simulated_tensorrt.corrupt_output = lambda output, _: output
        engine = build(*arguments)
        simulated_tensorrt.corrupt_output = lambda output, _: output * 0
        return engine

    monkeypatch.setattr(engine_measurement, "build_engine", build_engine)
    for engine in run_report()[1]["engines"]:
        assert "does not match the CPU" in engine["error"]
        assert engine["median_ms"] > 0


def test_file_identifies_the_unfinished_step_in_case_of_a_crash(run_report, simulated_tensorrt, report_path):
    snapshots = []
    simulated_tensorrt.accepts_config = lambda _: (
        snapshots.append(json.loads(report_path.read_text())) or 1 / 0
    )
    _, report = run_report()
    previous_engine, current_engine = snapshots[1]["engines"]
    assert "ZeroDivisionError" in previous_engine["traceback"]
    assert "process ended" in current_engine["error"]
    assert len(report["engines"]) == 4


def test_report_records_an_unusable_gpu(run_report, simulated_tensorrt):
    simulated_tensorrt.cuda.failing_functions = {"cudaGetDeviceCount"}
    result, report = run_report()
    assert (result.code, report["engines"]) == (1, [])
    assert "CUDA cannot use a GPU" in report["gpu"]["error"]


def test_report_records_a_corrupt_model_and_continues(run_report, tmp_path, monkeypatch):
    corrupt_path = tmp_path / "corrupt.onnx"
    corrupt_path.write_text("truncated download")
    model_paths = {str(corrupt_path): corrupt_path, **gpu_report.list_shipped_models()}
    monkeypatch.setattr(gpu_report, "list_shipped_models", lambda: model_paths)
    result, report = run_report()
    assert result.code == 1
    assert [bool(engine["error"]) for engine in report["engines"]] == [True, False, False, False, False]
