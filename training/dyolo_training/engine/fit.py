"""The training loop, for every model."""

import logging
import os
import signal
import sys
import warnings
from datetime import timedelta
from pathlib import Path
from typing import Any

import cv2
import torch
from lightning import Trainer, seed_everything
from lightning.pytorch.callbacks import ModelCheckpoint, TQDMProgressBar
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.plugins.io import TorchCheckpointIO
from lightning.pytorch.utilities.exceptions import SIGTERMException

from dyolo_ros.commands.termination import DeferredTermination
from dyolo_ros.errors import DyoloError, InputError
from dyolo_ros.files import write_atomically
from dyolo_training.checkpoint import CHECKPOINT_NAME, TrainedModel, read_checkpoint
from dyolo_training.engine.base_task import LOG_INTERVAL_STEPS, TrainingTask
from dyolo_training.engine.plots import CURVES_DIRECTORY, plot_curves
from dyolo_training.engine.precision import keep_slow_layers_in_fp32, select_fastest_precision
from dyolo_training.engine.task_factory import prepare_task
from dyolo_training.settings.loader import Recipe

logger = logging.getLogger(__name__)

_IGNORED_WARNINGS = (
    ".*(does not have many workers|exists and is not empty|LeafSpec|in eval mode|when using `ckpt_path`)"
)


def fit(
    recipe: Recipe,
    data_directory: Path,
    run_directory: Path,
    *,
    precision: str = "auto",
    checkpoint_interval_seconds: float = 120,
    compile_networks: bool = False,
) -> TrainedModel | None:
    """Train `recipe` in `run_directory`, and resume from the checkpoint there if one exists.

    A checkpoint is saved every `checkpoint_interval_seconds`. Under torchrun, only rank 0 returns the result.
    """
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", _IGNORED_WARNINGS)
    seed_everything(recipe.seed, verbose=False)
    torch.set_flush_denormal(True)
    cv2.setNumThreads(0)
    checkpoint = run_directory / CHECKPOINT_NAME
    is_resuming = checkpoint.exists()
    task = prepare_task(recipe, data_directory, resuming=is_resuming)
    task.to(memory_format=torch.channels_last)
    if is_resuming:
        _restore_progress(task, checkpoint)
    trainer = _create_trainer(run_directory, precision, checkpoint_interval_seconds)
    if not torch.cuda.is_available():
        keep_slow_layers_in_fp32(task.network)
    torch.backends.cudnn.benchmark = True
    if compile_networks:
        task.compile_networks()
    if task.progress < 1:
        task.dataset.seed = (recipe.seed, task.samples, trainer.global_rank)
        logger.info(
            "Training %s on %d images, from %.0f%%, in %s on %s",
            recipe.name,
            len(task.dataset.descriptions),
            100 * task.progress,
            trainer.precision,
            trainer.strategy.root_device,
        )
        _fit_and_save(trainer, task, checkpoint, is_resuming=is_resuming)
    if not trainer.is_global_zero:
        return None
    plot_curves(run_directory)
    return TrainedModel.load(checkpoint)


def _fit_and_save(trainer: Trainer, task: TrainingTask, checkpoint: Path, *, is_resuming: bool) -> None:
    """Run `trainer` and save `checkpoint`. After SIGTERM, save it too, and then raise `DyoloError`."""
    # Lightning handles SIGTERM only inside `fit`, and calls this handler as well.
    with DeferredTermination([signal.SIGTERM]) as termination:
        is_stopped = False
        try:
            trainer.fit(task, ckpt_path=checkpoint if is_resuming else None)
        except SIGTERMException:  # which would otherwise exit with status 0
            is_stopped = True
        except RuntimeError:
            if not termination.is_requested:  # a signal to the process group also ends the loader's workers
                raise
        if trainer.global_step:
            trainer.save_checkpoint(checkpoint)
        if is_stopped or termination.is_requested:
            raise DyoloError(f"stopped at {task.progress:.0%}: repeat the command to resume")


def _restore_progress(task: TrainingTask, path: Path) -> None:
    """Restore the time and sample count of `task` from `path`. Reject a checkpoint of another run."""
    checkpoint = read_checkpoint(path)
    saved_model = TrainedModel.from_checkpoint(checkpoint)
    current_values, saved_values = task.recipe.model_dump(), saved_model.recipe.model_dump()
    differences = [key for key in current_values if current_values[key] != saved_values.get(key)]
    if checkpoint["data"] != task.data_checksum:
        differences.append("its images or labels")
    if differences:
        raise InputError(
            f"{path.parent} holds a run that differs in {', '.join(differences)}: give another --run"
        )
    task.seconds, task.samples = saved_model.training_seconds, saved_model.sample_count
    task.dataset.progress.fill_(task.progress)


def _create_trainer(run_directory: Path, precision: Any, checkpoint_interval_seconds: float) -> Trainer:
    process_count, local_process_count = (
        int(os.environ.get(name, 1)) for name in ("WORLD_SIZE", "LOCAL_WORLD_SIZE")
    )  # torchrun's
    interval = timedelta(seconds=checkpoint_interval_seconds)
    checkpoint_callback = ModelCheckpoint(
        run_directory, Path(CHECKPOINT_NAME).stem, train_time_interval=interval, enable_version_counter=False
    )
    is_terminal = sys.stdout.isatty()
    return Trainer(
        accelerator="cuda" if torch.cuda.is_available() else "cpu",
        devices=local_process_count,
        num_nodes=process_count // local_process_count,
        strategy="ddp_find_unused_parameters_true"
        if process_count > 1
        else "auto",  # distillation may end early
        precision=select_fastest_precision() if precision == "auto" else precision,
        max_epochs=-1,
        gradient_clip_val=10.0,
        logger=CSVLogger(run_directory, name=CURVES_DIRECTORY),
        log_every_n_steps=LOG_INTERVAL_STEPS,
        callbacks=[checkpoint_callback, _ProgressBar()] if is_terminal else [checkpoint_callback],
        plugins=[_AtomicCheckpoints()],
        enable_progress_bar=is_terminal,
        enable_model_summary=False,
    )


class _AtomicCheckpoints(TorchCheckpointIO):
    """Writes checkpoints atomically. Lightning uses the temporary directory, which may be on another disk."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with write_atomically(Path(path)) as temporary_path:
            torch.save(checkpoint, temporary_path)


class _ProgressBar(TQDMProgressBar):
    """Estimates its total from the run's progress, since the dataset has no length."""

    def on_train_batch_end(
        self, trainer: Trainer, task: Any, outputs: Any, batch: Any, batch_idx: int
    ) -> None:
        self.train_progress_bar.total = round((batch_idx + 1) / task.progress) if task.progress else None
        self.train_progress_bar.set_description(task.recipe.name, refresh=False)
        super().on_train_batch_end(trainer, task, outputs, batch, batch_idx)
