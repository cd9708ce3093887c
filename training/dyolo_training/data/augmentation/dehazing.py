"""The runtime's dehazing step on a training batch, for a detector that runs behind a dehazer."""

import torch
from torch import Tensor
from torch.nn import functional

from dyolo_ros.errors import ModelError
from dyolo_ros.imaging.letterbox import PADDING_VALUE
from dyolo_training.checkpoint import TrainedModel
from dyolo_training.networks.aod import restore_image


class BatchDehazer:
    """Applies the dehazer `name_or_path` to (B, 3, H, W) pixels from 0 to 255, except their padding."""

    def __init__(self, name_or_path: str) -> None:
        dehazer = TrainedModel.load(name_or_path)
        if dehazer.recipe.kind != "dehazer":
            raise ModelError(f"dehazer: expected a dehazer, got the detector {name_or_path}")
        self._network, self._thumbnail_size = dehazer.build_network(), dehazer.recipe.input_size

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> Tensor:
        thumbnail = functional.adaptive_avg_pool2d(pixels, self._thumbnail_size)
        k = self._network.to(pixels.device)(thumbnail).float()
        k = functional.interpolate(k, pixels.shape[2:], mode="bilinear")
        restored_pixels = (255 * restore_image(pixels / 255, k)).round_().clamp_(0, 255)
        return torch.where((pixels == PADDING_VALUE).all(1, keepdim=True), pixels, restored_pixels)
