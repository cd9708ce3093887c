"""The cross-stage partial blocks and backbone of YOLOv5 and YOLOv8."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from dyolo_training.networks.layers.conv import Conv

SiluConv = partial(Conv, activation=nn.SiLU)


class Bottleneck(nn.Module):
    def __init__(self, channels: int, first_kernel: int, *, shortcut: bool) -> None:
        super().__init__()
        self.body = nn.Sequential(SiluConv(channels, channels, first_kernel), SiluConv(channels, channels, 3))
        self.shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x) if self.shortcut else self.body(x)


class C3(nn.Module):
    """YOLOv5's block: half of the channels pass through the bottlenecks, and half bypass them."""

    def __init__(self, in_channels: int, out_channels: int, depth: int = 1, shortcut: bool = False) -> None:
        super().__init__()
        half_channels = out_channels // 2
        self.split = SiluConv(in_channels, out_channels)
        self.bottlenecks = nn.Sequential(
            *(Bottleneck(half_channels, 1, shortcut=shortcut) for _ in range(depth))
        )
        self.join = SiluConv(out_channels, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        bypass_half, branch_half = self.split(x).chunk(2, 1)
        return self.join(torch.cat([bypass_half, self.bottlenecks(branch_half)], 1))


class C2f(nn.Module):
    """YOLOv8's block: like C3, but every bottleneck's output is concatenated."""

    def __init__(self, in_channels: int, out_channels: int, depth: int = 1, shortcut: bool = False) -> None:
        super().__init__()
        half_channels = out_channels // 2
        self.split = SiluConv(in_channels, out_channels)
        self.bottlenecks = nn.ModuleList(
            Bottleneck(half_channels, 3, shortcut=shortcut) for _ in range(depth)
        )
        self.join = SiluConv((2 + depth) * half_channels, out_channels)

    def forward(self, x: Tensor) -> Tensor:
        feature_maps = list(self.split(x).chunk(2, 1))
        for bottleneck in self.bottlenecks:
            feature_maps.append(bottleneck(feature_maps[-1]))
        return self.join(torch.cat(feature_maps, 1))


class SPPF(nn.Module):
    """Spatial pyramid pooling, as three sequential max pooling layers."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.narrow = SiluConv(channels, channels // 2)
        self.pool = nn.MaxPool2d(5, 1, 2)
        self.join = SiluConv(2 * channels, channels)

    def forward(self, x: Tensor) -> Tensor:
        feature_maps = [self.narrow(x)]
        for _ in range(3):
            feature_maps.append(self.pool(feature_maps[-1]))
        return self.join(torch.cat(feature_maps, 1))


class StagedBackbone(nn.Module):
    """Maps BGR pixels from 0 to 255 to the last three stages' outputs, with `channels` channels."""

    def __init__(self, stages: Sequence[nn.Module], channels: list[int]) -> None:
        super().__init__()
        self.stages = nn.ModuleList(stages)
        self.channels = channels

    def forward(self, pixels: Tensor) -> list[Tensor]:
        features = [pixels / 255]
        for stage in self.stages:
            features.append(stage(features[-1]))
        return features[-3:]


def build_csp_darknet(
    width: int, stem_kernel: int, block: Callable[[int, int, int, bool], nn.Module], depths: Sequence[int]
) -> StagedBackbone:
    """Build a stem of `width` channels, and four stages that each halve the size and double the channels."""
    stages = [nn.Sequential(SiluConv(3, width, stem_kernel, stride=2))]
    for depth in depths:
        width *= 2
        stages.append(
            nn.Sequential(SiluConv(width // 2, width, 3, stride=2), block(width, width, depth, True))
        )
    stages[-1].append(SPPF(width))
    return StagedBackbone(stages, [width // 4, width // 2, width])
