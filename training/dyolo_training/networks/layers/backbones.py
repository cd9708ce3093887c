"""ImageNet backbones from timm."""

from typing import Any

import timm
import torch
from torch import Tensor, nn

STRIDES = (8, 16, 32)


class InputNormalisation(nn.Module):
    """Normalises BGR pixels from 0 to 255 for a timm model with the pretraining `config`.

    It also reverses the input channels of the model's `stem`, from RGB to BGR, at no cost per frame.
    """

    mean: Tensor
    gain: Tensor

    def __init__(self, config: dict[str, Any], stem: nn.Conv2d) -> None:
        super().__init__()
        mean, deviation = (torch.tensor(config[key][::-1]).view(3, 1, 1) for key in ("mean", "std"))
        self.register_buffer("mean", 255 * mean, persistent=False)
        self.register_buffer("gain", 1 / 255 / deviation, persistent=False)
        with torch.no_grad():
            stem.weight.copy_(stem.weight.flip(1))

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels - self.mean) * self.gain


class TimmBackbone(nn.Module):
    """Maps BGR pixels from 0 to 255 to feature maps at `STRIDES`, with the channel counts `channels`."""

    def __init__(self, name: str, *, pretrained: bool) -> None:
        super().__init__()
        body: Any = timm.create_model(
            name, pretrained=pretrained, features_only=True, out_indices=(-3, -2, -1)
        )
        if name.startswith("mobilenetv4"):
            body.blocks[-1] = nn.Identity()  # it only widens the features for the classifier
        stem = next(module for module in body.modules() if isinstance(module, nn.Conv2d))
        self.body, self.normalisation = body, InputNormalisation(body.default_cfg, stem)
        with torch.no_grad():
            self.channels = [level.shape[1] for level in self.eval()(torch.zeros(1, 3, 64, 64))]
        self.train()

    def forward(self, pixels: Tensor) -> list[Tensor]:
        return self.body(self.normalisation(pixels))
