"""Tests of the behaviour on each TensorRT release, on a simulated GPU. JetPack has 8.6 or 10."""

import numpy as np
import pytest
from support.onnx_graphs import TINY_DETECTOR_SCALES, evaluate_graph, make_tiny_detector

from dyolo_ros.backends.selection import open_batch_runners, open_runner

GRAPH = make_tiny_detector()
FRAME = np.random.default_rng(0).integers(0, 256, (1, 32, 48, 3), np.uint8)
JETPACK_VERSIONS = ["8.6.2", "10.3.0"]


def assert_only_convolutions_are_rounded(runner):
    """FP16 has a resolution of 0.5 at the detector's x coordinates, which are near 600."""
    max_error = np.abs(runner(FRAME) - evaluate_graph(GRAPH, FRAME)).max()
    assert runner.precision == "fp16"
    assert 1e-4 < max_error < 0.02


@pytest.mark.parametrize("version", [*JETPACK_VERSIONS, "11.0.0"])
def test_fp16_engine_decodes_boxes_in_fp32(set_tensorrt_version, simulated_tensorrt, version):
    set_tensorrt_version(version)
    assert_only_convolutions_are_rounded(open_runner(GRAPH, "tensorrt"))
    assert len(simulated_tensorrt.build_configs) == 1


@pytest.mark.parametrize("version", JETPACK_VERSIONS)
def test_int8_engines_build_for_one_frame_and_for_batches(set_tensorrt_version, version):
    set_tensorrt_version(version)
    runner = open_runner(GRAPH, "tensorrt-int8", int8_scales=TINY_DETECTOR_SCALES)
    batch_runner = open_batch_runners(GRAPH, runner, 2, TINY_DETECTOR_SCALES)[2]
    assert runner.precision == batch_runner.precision == "int8"
    np.testing.assert_allclose(batch_runner(np.concatenate([FRAME * 0, FRAME]))[1:], runner(FRAME), rtol=0.01)


@pytest.mark.parametrize("version", JETPACK_VERSIONS)
def test_rejected_constraints_are_retried_as_preferred_and_the_engine_is_cached(
    set_tensorrt_version, simulated_tensorrt, caplog, version
):
    set_tensorrt_version(version)
    simulated_tensorrt.accepts_config = lambda config: "OBEY_PRECISION_CONSTRAINTS" not in config.flags
    for _ in range(2):
        assert_only_convolutions_are_rounded(open_runner(GRAPH, "tensorrt"))
    assert len(simulated_tensorrt.build_configs) == 2
    assert "Retrying the build with preferred" in caplog.text


@pytest.mark.parametrize("version", JETPACK_VERSIONS)
def test_incorrect_fp16_engine_falls_back_to_fp32_without_a_retry(
    set_tensorrt_version, simulated_tensorrt, version
):
    set_tensorrt_version(version)
    simulated_tensorrt.corrupt_output = lambda output, is_fp16: output * 0 if is_fp16 else output
    assert open_runner(GRAPH, "tensorrt").precision == "fp32"
    assert ["FP16" in config.flags for config in simulated_tensorrt.build_configs] == [True, False]
