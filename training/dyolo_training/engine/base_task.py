"""The base training task: progress, learning rate, exponential moving average (EMA) and validation."""

import logging
import time
import zlib
from collections.abc import Iterable
from typing import Any

import torch
from lightning import LightningModule
from torch import Tensor, nn
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from torch.utils.data import DataLoader

from dyolo_ros.errors import DyoloError, InputError
from dyolo_training.data.dataset import InfiniteBatchDataset
from dyolo_training.optim.factory import build_optimiser, compute_learning_rate_factor
from dyolo_training.optim.muon import Muon
from dyolo_training.settings.loader import Recipe

logger = logging.getLogger(__name__)

# Step time beyond both limits counts as a suspension, as after Ctrl-Z, and not as training time.
_SUSPENSION_SECONDS, _SUSPENSION_STEP_COUNT = 10.0, 5
LOG_INTERVAL_STEPS = 20  # steps


class TrainingTask(LightningModule):
    """Trains `network` up to the recipe's limit. `average.module` holds the EMA weights to export."""

    def __init__(self, recipe: Recipe, network: nn.Module, dataset: InfiniteBatchDataset[Any]) -> None:
        super().__init__()
        self.recipe, self.network, self.dataset = recipe, network, dataset
        for layer in recipe.optimiser.frozen:
            if layer not in dict(network.named_modules()):
                raise InputError(f"optimiser.frozen: the network has no layer {layer!r}")
            network.get_submodule(layer).requires_grad_(False)
        self.average = AveragedModel(network, use_buffers=True)
        self.average.requires_grad_(False)
        self.data_checksum = zlib.crc32("\n".join(dataset.descriptions).encode(errors="surrogateescape"))
        self.seconds, self.samples, self._step_seconds = 0.0, 0, torch.inf
        self._last_step_time, self._validation_count, self._batch_size = 0.0, 0, 0
        self._skip_step_time = False
        self._ema_tensors: list[list[Tensor]] = []  # the average's and the network's, once on their device

    def compile_networks(self) -> None:
        """Apply `torch.compile`. The first step then compiles, so its time doesn't count."""
        self.network.compile(dynamic=False)
        self._skip_step_time = True

    def compute_losses(self, batch: Any) -> tuple[Tensor, dict[str, Tensor]]:
        """Return the total loss for `batch`, and its unweighted terms."""
        raise NotImplementedError

    def compute_validation_metrics(self) -> dict[str, float]:
        """Return the metrics of the EMA weights, or an empty dict without validation images."""
        raise NotImplementedError

    @property
    def progress(self) -> float:
        """The completed fraction of the run, from 0 to 1."""
        minutes, epochs = self.recipe.minutes or torch.inf, self.recipe.epochs or torch.inf
        return min(
            1, max(self.seconds / 60 / minutes, self.samples / len(self.dataset.descriptions) / epochs)
        )

    def train_dataloader(self) -> Iterable[Any]:
        # Python 3.14 does not fork by default. Without fork, each loader would import PyTorch again,
        # run the caller's script again, and give OpenCV a thread on every core.
        worker_count = self.recipe.samples.workers
        start_method = "fork" if worker_count else None
        if worker_count > 1:
            self.dataset.preload_images()
        return DataLoader(
            self.dataset,
            batch_size=None,
            num_workers=worker_count,
            multiprocessing_context=start_method,
            pin_memory=self.device.type == "cuda",
        )

    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimiser = build_optimiser(self.named_parameters(), self.recipe.optimiser)
        if isinstance(optimiser, Muon) and self.trainer.precision == "bf16-mixed":
            optimiser.dtype = torch.bfloat16
        return optimiser

    def on_train_start(self) -> None:
        for layer in self.recipe.optimiser.frozen:
            self.network.get_submodule(layer).eval()  # also freezes batch normalisation statistics
        if self.recipe.optimiser.frozen_statistics:
            for module in self.network.modules():
                if isinstance(module, nn.BatchNorm2d):
                    module.eval()
        self._ema_tensors = [
            [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
            for network in (self.average.module, self.network)
        ]
        self._validation_count = int(self.progress * self.recipe.validation.times)
        self._last_step_time = time.monotonic()

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        if isinstance(batch, DyoloError):
            raise batch
        self._batch_size = len(batch.hazy)
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = group["peak"] * compute_learning_rate_factor(self.recipe.optimiser, self.progress)

    def training_step(self, batch: Any) -> Tensor:
        loss, loss_terms = self.compute_losses(batch)
        if not loss.isfinite():
            raise DyoloError(f"the loss is not finite at step {self.global_step}: lower optimiser.rate")
        if (self.global_step + 1) % LOG_INTERVAL_STEPS == 0:
            self.log_dict(
                {**loss_terms, "progress": self.progress}, prog_bar=True, batch_size=self._batch_size
            )
        return loss * self._batch_size if self.recipe.optimiser.method == "sgd" else loss

    def optimizer_step(self, *args: Any, **kwargs: Any) -> None:
        """Step, then update the EMA and the counters, so that the next checkpoint includes them."""
        super().optimizer_step(*args, **kwargs)
        decay = min(self.recipe.optimiser.averaging, self.global_step / (9 + self.global_step))
        get_ema_multi_avg_fn(decay)(*self._ema_tensors, None)
        self.samples += self._batch_size * self.trainer.world_size
        now = time.monotonic()
        if self._skip_step_time:
            self._last_step_time, self._skip_step_time = now, False
        self._step_seconds = min(
            now - self._last_step_time, max(_SUSPENSION_SECONDS, _SUSPENSION_STEP_COUNT * self._step_seconds)
        )
        self.seconds += self.trainer.strategy.broadcast(self._step_seconds)  # all processes stop together
        self._last_step_time = now
        self.dataset.progress.fill_(self.progress)
        self.trainer.should_stop = self.progress >= 1

    def on_train_batch_end(self, outputs: Any, batch: Any, batch_idx: int) -> None:
        due_count = int(self.progress * self.recipe.validation.times)
        if due_count > self._validation_count and self.trainer.is_global_zero:
            self._validation_count = due_count
            self._run_validation()
            self._last_step_time = time.monotonic()

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint.update(
            recipe=self.recipe.model_dump_json(),
            seconds=self.seconds,
            samples=self.samples,
            data=self.data_checksum,
        )

    @torch.no_grad()
    def _run_validation(self) -> None:
        self.average.eval()
        if (scores := self.compute_validation_metrics()) and self.logger:
            self.logger.log_metrics({**scores, "progress": self.progress}, self.global_step)
            metrics = ", ".join(f"{name} {value:.3f}" for name, value in scores.items())
            logger.info("At %.0f%%, on the held-out images: %s", 100 * self.progress, metrics)
