"""The training task for AOD-Net."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dyolo_training.data.dehazer_dataset import DehazerBatch, DehazerDataset
from dyolo_training.engine.base_task import TrainingTask
from dyolo_training.losses.image_metrics import compute_psnr, compute_ssim
from dyolo_training.losses.restoration import compute_ms_ssim_loss
from dyolo_training.networks.aod import restore_image
from dyolo_training.settings.dehazer import DehazerRecipe


class DehazerTask(TrainingTask):
    recipe: DehazerRecipe
    dataset: DehazerDataset

    def compute_losses(self, batch: DehazerBatch) -> tuple[Tensor, dict[str, Tensor]]:
        restored_pixels, clear_pixels, alpha = (
            _restore_batch(self.network, batch),
            batch.clear / 255,
            self.recipe.structure,
        )
        loss_terms = {"l2": functional.mse_loss(restored_pixels, clear_pixels)}
        if not alpha:
            return loss_terms["l2"], loss_terms
        with torch.autocast(self.device.type, enabled=False):  # variances need FP32
            loss_terms["structure"] = compute_ms_ssim_loss(restored_pixels, clear_pixels)
        return alpha * loss_terms["structure"] + (1 - alpha) * loss_terms["l2"], loss_terms

    def compute_validation_metrics(self) -> dict[str, float]:
        rng, metric_rows = np.random.default_rng(0), []
        for pair in self.dataset.validation_pairs:
            batch = self.transfer_batch_to_device(self.dataset.create_batch([pair], rng), self.device, 0)
            restored_pixels, clear_pixels = _restore_batch(self.average, batch).clamp(0, 1), batch.clear / 255
            metric_rows.append(
                (compute_psnr(restored_pixels, clear_pixels), compute_ssim(restored_pixels, clear_pixels))
            )
        return (
            dict(zip(("PSNR", "SSIM"), np.mean(metric_rows, 0).tolist(), strict=True)) if metric_rows else {}
        )


def _restore_batch(network: nn.Module, batch: DehazerBatch) -> Tensor:
    return restore_image(batch.hazy / 255, network(batch.hazy.float()).float())
