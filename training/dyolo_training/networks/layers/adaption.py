"""D-YOLO's feature adaption (sections III-C and III-D), which maps hazy features to dehazed features."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dyolo_training.networks.layers.cbam import CBAM
from dyolo_training.networks.layers.conv import Conv


class ODConv(nn.Module):
    """A 1x1 omni-dimensional dynamic convolution (Li et al., 2022), normalised and activated.

    It is written as gates around static convolutions, since TensorRT takes no computed weights.
    A 1x1 kernel has one location, so the spatial attention is omitted.
    """

    def __init__(self, in_channels: int, out_channels: int, kernels: int = 1) -> None:
        super().__init__()
        hidden_channels = max(in_channels // 16, 16)
        self.squeeze = nn.Sequential(nn.Conv2d(in_channels, hidden_channels, 1), nn.ReLU())
        self.channel_gate = nn.Conv2d(hidden_channels, in_channels, 1)
        self.filter_gate = nn.Conv2d(hidden_channels, out_channels, 1)
        self.kernel_gate = nn.Conv2d(hidden_channels, kernels, 1) if kernels > 1 else None
        self.kernels = nn.ModuleList(
            nn.Conv2d(in_channels, out_channels, 1, bias=False) for _ in range(kernels)
        )
        self.finish = nn.Sequential(nn.BatchNorm2d(out_channels), nn.ReLU())

    def forward(self, x: Tensor) -> Tensor:
        context = self.squeeze(functional.adaptive_avg_pool2d(x, 1))
        x = x * self.channel_gate(context).sigmoid()
        if self.kernel_gate is None:
            mixed_features = self.kernels[0](x)
        else:
            mixing_weights = self.kernel_gate(context).softmax(1).split(1, 1)
            mixed_features = torch.stack(
                [kernel(x) * weight for kernel, weight in zip(self.kernels, mixing_weights, strict=True)]
            ).sum(0)
        return self.finish(mixed_features * self.filter_gate(context).sigmoid())


class FeatureAdaption(nn.Sequential):
    """Table I: two ODConvs and CBAM. A 1x1 convolution gives the table's last change of width.

    Without `dynamic`, static convolutions replace the ODConvs.
    """

    def __init__(self, channels: int, *, expansion: int = 2, kernels: int = 1, dynamic: bool = True) -> None:
        expanded_channels = expansion * channels
        super().__init__(
            ODConv(channels, channels, kernels) if dynamic else Conv(channels, channels),
            ODConv(channels, expanded_channels, kernels) if dynamic else Conv(channels, expanded_channels),
            CBAM(expanded_channels),
            Conv(expanded_channels, channels, activation=nn.Identity),
        )
