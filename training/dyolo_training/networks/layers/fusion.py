"""D-YOLO's attention feature fusion (section III-E)."""

from torch import Tensor, nn
from torch.nn import functional

from dyolo_training.networks.layers.conv import Conv


class SumFusion(nn.Module):
    """Two branches without attention: V4 of Table VIII."""

    def forward(self, hazy: Tensor, dehazed: Tensor) -> Tensor:
        return hazy + dehazed


class AttentionFusion(nn.Module):
    """Blends hazy and dehazed features with a learned gate for each pixel and channel."""

    def __init__(self, channels: int, *, pool: int = 4, depthwise: bool = False) -> None:
        super().__init__()
        groups = channels if depthwise else 1
        pooling = nn.AvgPool2d(pool, ceil_mode=True, count_include_pad=False)
        self.context = nn.Sequential(pooling, nn.Conv2d(channels, channels, 3, padding=1))
        self.dehazed = Conv(channels, channels, 3, groups=groups, activation=nn.Identity)
        self.hazy = Conv(channels, channels, 3, groups=groups, activation=nn.Identity)

    def forward(self, hazy: Tensor, dehazed: Tensor) -> Tensor:
        feature_sum = hazy + dehazed
        context = functional.interpolate(
            self.context(feature_sum), size=feature_sum.shape[2:], mode="bilinear"
        )
        gate = (feature_sum + context).sigmoid()  # equation 2
        hazy = self.hazy(hazy)
        return hazy + gate * (self.dehazed(dehazed) - hazy)  # equation 3
