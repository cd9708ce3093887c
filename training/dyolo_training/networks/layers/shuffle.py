"""The blocks that shuffle channels: ShuffleNetV2 (section 3.2) and GSConv (section 3.3)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dyolo_training.networks.layers.conv import Conv
from dyolo_training.networks.layers.csp import SiluConv, StagedBackbone

_STAGES = ((128, 3), (256, 7), (512, 3))  # channels, and units after the one that halves the size


def interleave_channels(first: Tensor, second: Tensor) -> Tensor:
    """Concatenate `first` and `second` so that their channels alternate."""
    concatenated = torch.cat([first, second], 1)
    if not torch.jit.is_tracing():
        return functional.channel_shuffle(
            concatenated, 2
        )  # keeps channels last in memory, but has no ONNX form
    batch, channels, height, width = concatenated.shape
    return (
        concatenated.reshape(batch, 2, -1, height, width)
        .transpose(1, 2)
        .reshape(batch, channels, height, width)
    )


def _build_separable_convolution(in_channels: int, out_channels: int, stride: int) -> nn.Sequential:
    depthwise = Conv(in_channels, in_channels, 3, stride=stride, groups=in_channels, activation=nn.Identity)
    return nn.Sequential(depthwise, Conv(in_channels, out_channels))


class ShuffleUnit(nn.Module):
    """ShuffleNetV2's basic unit: it transforms half of the channels, and the other half bypasses it."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        half_channels = channels // 2
        self.branch = nn.Sequential(
            Conv(half_channels, half_channels), _build_separable_convolution(half_channels, half_channels, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        bypass_half, branch_half = x.chunk(2, 1)
        return interleave_channels(bypass_half, self.branch(branch_half))


class ShuffleDown(nn.Module):
    """ShuffleNetV2's downsampling unit: two stride-2 branches that each read all input channels."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        half_channels = out_channels // 2
        self.short = _build_separable_convolution(in_channels, half_channels, 2)
        self.long = nn.Sequential(
            Conv(in_channels, half_channels), _build_separable_convolution(half_channels, half_channels, 2)
        )

    def forward(self, x: Tensor) -> Tensor:
        return interleave_channels(self.short(x), self.long(x))


def build_shufflenet() -> StagedBackbone:
    """Build the three stages of ShuffleNetV2, with the channel counts of YOLOv5s."""
    in_channels = 32
    stages = [nn.Sequential(Conv(3, in_channels, 3, stride=2), nn.MaxPool2d(3, 2, 1))]
    for channels, unit_count in _STAGES:
        stages.append(
            nn.Sequential(
                ShuffleDown(in_channels, channels), *(ShuffleUnit(channels) for _ in range(unit_count))
            )
        )
        in_channels = channels
    return StagedBackbone(stages, [channels for channels, _ in _STAGES])


class GSConv(nn.Module):
    """A convolution to half of the channels, and a depthwise convolution of those for the other half."""

    def __init__(self, in_channels: int, out_channels: int, kernel_size: int = 1, *, stride: int = 1) -> None:
        super().__init__()
        half_channels = out_channels // 2
        self.dense = SiluConv(in_channels, half_channels, kernel_size, stride=stride)
        self.depthwise = SiluConv(half_channels, half_channels, 5, groups=half_channels)

    def forward(self, x: Tensor) -> Tensor:
        dense = self.dense(x)
        return interleave_channels(dense, self.depthwise(dense))
