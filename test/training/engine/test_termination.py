"""SIGTERM loses no training progress, even before the first periodic checkpoint."""

import subprocess
import sys

import pytest
from support.training import TINY_OVERRIDES

from dyolo_training.checkpoint import CHECKPOINT_NAME, read_checkpoint
from dyolo_training.engine.fit import fit
from dyolo_training.settings.loader import load_recipe

OVERRIDES = (*TINY_OVERRIDES, "input_size=[32, 32]", "sources=[{path: ., paired: true}]", "epochs=3")

# It runs in a process of its own, so that the signal cannot reach the test runner.
SIGNALLED_RUN_SCRIPT = """
import signal, sys
from pathlib import Path
from lightning import Trainer
from dyolo_training.engine.base_task import TrainingTask
from dyolo_training.engine.fit import fit
from dyolo_training.settings.loader import load_recipe

data_directory, run_directory, method_name, signal_step, *overrides = sys.argv[1:]
owner = Trainer if method_name == "save_checkpoint" else TrainingTask
method = getattr(owner, method_name)

def signal_and_call(instance, *arguments):
    if instance.global_step == int(signal_step):
        signal.raise_signal(signal.SIGTERM)
    return method(instance, *arguments)

setattr(owner, method_name, signal_and_call)
fit(load_recipe("aod-net", overrides), Path(data_directory), Path(run_directory))
"""


@pytest.mark.parametrize(
    ("method_name", "signal_step"),
    [("on_train_batch_end", 1), ("on_train_batch_end", 3), ("save_checkpoint", 3)],
    ids=["first step", "last step", "final checkpoint"],
)
def test_sigterm_saves_the_checkpoint(reside_directory, tmp_path, method_name, signal_step):
    run_directory = tmp_path / "run"
    arguments = [reside_directory, run_directory, method_name, str(signal_step), *OVERRIDES]

    result = subprocess.run(
        [sys.executable, "-c", SIGNALLED_RUN_SCRIPT, *arguments], capture_output=True, text=True
    )

    assert result.returncode == 1
    assert "DyoloError: stopped at" in result.stderr
    assert "repeat the command to resume" in result.stderr
    assert read_checkpoint(run_directory / CHECKPOINT_NAME)["global_step"] == signal_step
    assert fit(load_recipe("aod-net", OVERRIDES), reside_directory, run_directory)
    assert read_checkpoint(run_directory / CHECKPOINT_NAME)["global_step"] == 3
