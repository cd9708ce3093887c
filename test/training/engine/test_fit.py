import itertools
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.training import (
    TINY_DETECTOR_OVERRIDES,
    TINY_OVERRIDES,
    WHOLE_IMAGE_OVERRIDES,
    to_set_arguments,
    write_reside,
    write_voc,
)

from dyolo_ros.model_files.loader import load_model
from dyolo_training.checkpoint import CHECKPOINT_NAME, TrainedModel, read_checkpoint
from dyolo_training.engine.fit import fit
from dyolo_training.settings.loader import load_recipe

DEHAZER_ARGUMENTS = (
    "train",
    "aod-net",
    *to_set_arguments(*TINY_OVERRIDES, "input_size=[32, 32]", "sources=[{path: ., paired: true}]"),
)

RUN_DIRECTORY = Path("runs", "aod-net")


def test_killed_run_resumes_from_its_checkpoint(run_dyolo_train, reside_directory):
    arguments = [*DEHAZER_ARGUMENTS, "--data", str(reside_directory), "--epochs", "200"]
    with subprocess.Popen(
        [sys.executable, "-m", "dyolo_training", *arguments, "--save-every", "0.01"]
    ) as process:
        deadline = time.monotonic() + 300
        while (
            not (RUN_DIRECTORY / CHECKPOINT_NAME).exists()
            and process.poll() is None
            and time.monotonic() < deadline
        ):
            time.sleep(0.05)
        process.kill()
    assert 0 < TrainedModel.load(RUN_DIRECTORY).sample_count < 800

    assert run_dyolo_train(*arguments).code == 0
    checkpoint = read_checkpoint(RUN_DIRECTORY / CHECKPOINT_NAME)
    assert checkpoint["global_step"] == checkpoint["optimizer_states"][0]["state"][0]["step"] == 200
    assert load_model(RUN_DIRECTORY / "aod-net.onnx").metadata.recipe["trained"]["samples"] == 800
    assert (RUN_DIRECTORY / "curves.png").exists()


def test_resume_rejects_a_different_recipe_or_dataset(run_dyolo_train, reside_directory, tmp_path):
    assert run_dyolo_train(*DEHAZER_ARGUMENTS, "--data", reside_directory, "--minutes", 0.002).code == 0
    original_bytes = (RUN_DIRECTORY / CHECKPOINT_NAME).read_bytes()
    assert 0.12 <= TrainedModel.load(RUN_DIRECTORY).training_seconds < 30

    assert (
        run_dyolo_train(*DEHAZER_ARGUMENTS, "--data", reside_directory, "--minutes", 0.002).code == 0
    )  # a finished run is not repeated
    assert (
        "differs in minutes"
        in run_dyolo_train(*DEHAZER_ARGUMENTS, "--data", reside_directory, "--minutes", 1).err
    )
    other_directory = write_reside(tmp_path / "other", 3)
    assert (
        "differs in its images"
        in run_dyolo_train(*DEHAZER_ARGUMENTS, "--data", other_directory, "--minutes", 0.002).err
    )
    assert (RUN_DIRECTORY / CHECKPOINT_NAME).read_bytes() == original_bytes


def test_distributed_run_with_two_processes_exports_once(voc_directory, tmp_path):
    torchrun_command = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    with socket.create_server(("127.0.0.1", 0)) as server:
        torchrun_command.append(f"--master-port={server.getsockname()[1]}")
    overrides = to_set_arguments(*TINY_DETECTOR_OVERRIDES, *WHOLE_IMAGE_OVERRIDES, "validation.held_out=0.5")
    result = subprocess.run(
        [
            *torchrun_command,
            "-m",
            "dyolo_training",
            "train",
            "default",
            "--data",
            voc_directory,
            "--epochs=20",
            *overrides,
        ],
        cwd=tmp_path,
        env={**os.environ, "CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr
    checkpoint = read_checkpoint(tmp_path / "runs" / "default" / CHECKPOINT_NAME)
    assert (checkpoint["global_step"], checkpoint["samples"]) == (5, 40)  # distillation ended after two steps
    assert result.stderr.count("Wrote ") == 1
    assert "pooled AP50" in result.stderr


@pytest.mark.parametrize("worker_count", [0, 1])
def test_unreadable_image_fails_the_run_with_a_one_line_error(tmp_path, worker_count):
    """Use a subprocess, because the loader forks and this process has the threads of earlier tests."""
    write_voc(tmp_path / "set", image_count=1)
    (tmp_path / "set" / "JPEGImages" / "0.png").write_bytes(b"")
    overrides = to_set_arguments("sources=[{path: set/JPEGImages}]", f"samples.workers={worker_count}")
    command = [sys.executable, "-m", "dyolo_training", "train", "aod-net", "--data", ".", *overrides]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1] == "error: set/JPEGImages/0.png: the image has 0 bytes"


def test_loader_process_does_not_rerun_the_main_script(reside_directory, tmp_path):
    (tmp_path / "script.py").write_text(
        "print('started')\nfrom dyolo_training.commands.main import main\nmain()"
    )
    arguments = [
        *DEHAZER_ARGUMENTS,
        "--data",
        reside_directory,
        "--epochs=1",
        *to_set_arguments("samples.workers=1"),
    ]
    result = subprocess.run(
        [sys.executable, "script.py", *arguments], cwd=tmp_path, capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("started") == 1


def test_diverged_run_exports_no_model(run_dyolo_train, voc_directory):
    overrides = to_set_arguments(
        *TINY_DETECTOR_OVERRIDES, *WHOLE_IMAGE_OVERRIDES, "teacher=null", "optimiser.rate=1.0e+30"
    )
    result = run_dyolo_train("train", "default", "--data", voc_directory, "--epochs", 10, *overrides)
    assert "the loss is not finite" in result.err
    assert not list(Path().rglob("*.onnx"))


@pytest.mark.parametrize(
    ("step_seconds", "expected_seconds"), [((1, 1, 3600, 1), 13), ((30, 30, 30, 30), 120)]
)
def test_training_time_excludes_a_suspension(
    step_seconds, expected_seconds, voc_directory, tmp_path, monkeypatch
):
    clock_values = itertools.chain(itertools.accumulate(step_seconds, initial=0), itertools.repeat(0))
    monkeypatch.setattr(
        "dyolo_training.engine.base_task.time", SimpleNamespace(monotonic=lambda: next(clock_values))
    )
    overrides = ("epochs=4", "teacher=null", "validation.times=1")
    recipe = load_recipe("default", (*TINY_DETECTOR_OVERRIDES, *WHOLE_IMAGE_OVERRIDES, *overrides))
    assert fit(recipe, voc_directory, tmp_path, precision="32-true").training_seconds == expected_seconds
