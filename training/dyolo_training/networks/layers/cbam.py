"""The convolutional block attention module (Woo et al., 2018), which both papers use."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class CBAM(nn.Module):
    """Channel attention, followed by spatial attention."""

    def __init__(self, channels: int, reduction: int = 8) -> None:
        super().__init__()
        hidden_channels = channels // reduction
        self.channels = nn.Sequential(
            nn.Conv2d(channels, hidden_channels, 1), nn.ReLU(), nn.Conv2d(hidden_channels, channels, 1)
        )
        self.places = nn.Conv2d(2, 1, 7, padding=3)

    def forward(self, x: Tensor) -> Tensor:
        mean, maximum = functional.adaptive_avg_pool2d(x, 1), x.amax((2, 3), keepdim=True)
        x = x * (self.channels(mean) + self.channels(maximum)).sigmoid()
        pooled_maps = torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)
        return x * self.places(pooled_maps).sigmoid()
