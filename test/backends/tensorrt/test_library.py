"""Tests of the selection between TensorRT and TensorRT-RTX, on a simulated GPU."""

import logging
import sys

import pytest
from support.onnx_graphs import make_tiny_detector

from dyolo_ros.backends.selection import open_runner
from dyolo_ros.backends.tensorrt.library import import_tensorrt
from dyolo_ros.errors import BackendError

GRAPH = make_tiny_detector()


@pytest.mark.parametrize("module_name", ["tensorrt_rtx", "tensorrt_rtx_bindings"])
def test_rtx_runs_under_its_own_name_and_has_its_own_cache_entry(
    simulated_tensorrt, replace_with_rtx, caplog, module_name
):
    caplog.set_level(logging.INFO, "dyolo_ros")
    assert open_runner(GRAPH, "tensorrt").runtime == "TensorRT"
    replace_with_rtx(module_name)
    for _ in range(2):
        assert open_runner(GRAPH, "tensorrt").runtime == "TensorRT-RTX"
    assert [config.target for config in simulated_tensorrt.build_configs] == ["default", "current"]
    assert "Running TensorRT-RTX in FP16 on Simulated GPU" in caplog.text


def test_rtx_retries_with_the_default_targets_before_fp32(simulated_tensorrt, replace_with_rtx):
    replace_with_rtx()
    simulated_tensorrt.__version__ = "2.0.0"  # not subject to TensorRT's minimum version
    simulated_tensorrt.accepts_config = lambda config: config.target == "default"
    assert open_runner(GRAPH, "tensorrt").precision == "fp16"


def test_tensorrt_takes_precedence_over_rtx(simulated_tensorrt, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", object())
    assert import_tensorrt() is simulated_tensorrt


def test_broken_tensorrt_is_reported_instead_of_skipped(tmp_path, monkeypatch):
    (tmp_path / "tensorrt.py").write_text("import missing_dependency")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "tensorrt", raising=False)
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", object())
    with pytest.raises(BackendError, match=r"cannot import tensorrt .*missing_dependency"):
        import_tensorrt()
