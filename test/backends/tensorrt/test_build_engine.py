"""Tests of `dyolo build-engine`, with a simulated GPU and without a GPU."""

import shlex
import subprocess
import sys

import numpy as np
import onnx
import pytest
from support.detectors import make_scene
from support.dynamic_detector import get_input_height, write_dynamic_detector
from support.onnx_graphs import TINY_DETECTOR_SCALES, make_tiny_detector
from typer.testing import CliRunner

from dyolo_ros import Pipeline
from dyolo_ros.backends.int8_scales import write_scales
from dyolo_ros.commands.main import app
from dyolo_ros.errors import InputError
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.model_files.loader import load_model
from dyolo_ros.model_files.metadata import Metadata


@pytest.fixture
def model_path(tmp_path):
    model = onnx.load_from_string(make_tiny_detector())
    metadata = Metadata(
        kind="detector", input_size=ImageSize(32, 48), parameters=0, class_names=("person", "car")
    )
    metadata.write_to_model(model)
    onnx.save(model, tmp_path / "tiny.onnx")
    return str(tmp_path / "tiny.onnx")


def run_build_engine(model_path, *arguments):
    return CliRunner().invoke(
        app, ["build-engine", "--model", model_path, *arguments], catch_exceptions=False
    )


def test_pipeline_uses_the_prebuilt_engines(simulated_tensorrt, cache_directory, model_path):
    assert (
        run_build_engine(model_path).stdout
        == f"tiny: FP16 on Simulated GPU, cached in {cache_directory / 'tensorrt'}\n"
    )
    assert not simulated_tensorrt.cuda.live_resources
    assert len(simulated_tensorrt.built_plans) == 2  # the detector's and the dehazer's
    with Pipeline(model_path, backend="tensorrt", dehaze="always") as pipeline:
        pipeline(np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8))
    assert len(simulated_tensorrt.built_plans) == 2


def test_int8_and_batch_engines_are_prebuilt(simulated_tensorrt, model_path):
    write_scales(load_model(model_path).int8_scales_path, TINY_DETECTOR_SCALES)
    stdout = run_build_engine(model_path, "--backend", "tensorrt-int8", "--cameras", "2").stdout
    assert stdout.startswith("tiny: INT8 on Simulated GPU in batches of up to 2,")
    Pipeline(model_path, backend="tensorrt-int8", cameras=2).close()
    assert len(simulated_tensorrt.built_plans) == 3


def test_other_input_size_is_used_only_after_the_logged_command(simulated_tensorrt, tmp_path, caplog):
    model_path, wide_frame = write_dynamic_detector(tmp_path / "my model.onnx"), make_scene(672, 192)
    with Pipeline(model_path, backend="tensorrt", cameras=2) as pipeline:
        plan_count = len(simulated_tensorrt.built_plans)
        assert [get_input_height(pipeline(wide_frame)) for _ in range(2)] == [96, 96]
    assert len(simulated_tensorrt.built_plans) == plan_count
    [command] = [message.partition("run: dyolo ")[2] for message in caplog.messages if "run: " in message]

    stdout = CliRunner().invoke(app, shlex.split(command), catch_exceptions=False).stdout
    assert stdout.startswith("my model at 224x64: FP16 on Simulated GPU in batches of up to 2,")
    with Pipeline(model_path, backend="tensorrt", cameras=2) as pipeline:
        tasks = [pipeline.prepare(frame) for frame in (wide_frame, make_scene(), wide_frame)]
        pipeline.detect(tasks)
    assert [get_input_height(task.result()) for task in tasks] == [64, 96, 64]
    assert len(simulated_tensorrt.built_plans) == plan_count + 2
    assert not simulated_tensorrt.cuda.live_resources


def test_unwritable_cache_is_rejected_before_the_build(simulated_tensorrt, cache_directory, model_path):
    cache_directory.parent.write_text("a file instead of a directory")
    with pytest.raises(InputError, match="XDG_CACHE_HOME"):
        run_build_engine(model_path)
    assert not simulated_tensorrt.built_plans


def test_missing_gpu_gives_a_single_line_error(cudart, model_path):
    command = [sys.executable, "-c", "from dyolo_ros.commands.main import main; main()"]
    process = subprocess.run(
        [*command, "build-engine", "--model", model_path], capture_output=True, text=True
    )
    assert (process.returncode, process.stdout, process.stderr.count("\n")) == (1, "", 1)
    assert process.stderr.startswith("error: CUDA cannot use a GPU")
