"""The necks: a top-down feature pyramid (FPN), and the path aggregation networks of YOLOv5 and YOLOv8."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from dyolo_training.networks.layers.conv import Conv
from dyolo_training.networks.layers.csp import C3, C2f, SiluConv


def _upsample_2x(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0)


class WeightedConcat(nn.Module):
    """Concatenates `input_count` maps. `weighted` is BiFPN's fast normalised fusion (Tan et al., 2020)."""

    def __init__(self, input_count: int, *, weighted: bool) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.ones(input_count)) if weighted else None

    def forward(self, feature_maps: list[Tensor]) -> Tensor:
        if self.weights is None:
            return torch.cat(feature_maps, 1)
        weights = self.weights.relu()
        mixing_weights = weights / (weights.sum() + 1e-4)
        if torch.jit.is_tracing():
            return torch.cat(
                [x * weight for x, weight in zip(feature_maps, mixing_weights.tolist(), strict=True)], 1
            )
        return torch.cat([x * weight for x, weight in zip(feature_maps, mixing_weights, strict=True)], 1)


class Yolov5Neck(nn.Module):
    """A PAN. `bifpn` (section 3.3) adds fusion weights, and skip connections to the bottom-up path."""

    def __init__(self, channels: list[int], conv: Callable[..., nn.Module], *, bifpn: bool) -> None:
        super().__init__()
        c3, c4, c5 = channels
        self.bifpn = bifpn
        self.joins = nn.ModuleList(
            WeightedConcat(input_count, weighted=bifpn) for input_count in (2, 2, 2 + bifpn, 2 + bifpn)
        )
        self.narrow5, self.down4 = conv(c5, c4), C3(2 * c4, c4)
        self.narrow4, self.down3 = conv(c4, c3), C3(2 * c3, c3)
        self.shrink3, self.up4 = conv(c3, c3, 3, stride=2), C3(2 * c3 + bifpn * c4, c4)
        self.shrink4, self.up5 = conv(c4, c4, 3, stride=2), C3(2 * c4 + bifpn * c5, c5)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        p3, p4, p5 = features
        skip4, skip5 = ([p4], [p5]) if self.bifpn else ([], [])
        lateral5 = self.narrow5(p5)
        top_down4 = self.narrow4(self.down4(self.joins[0]([_upsample_2x(lateral5), p4])))
        out3 = self.down3(self.joins[1]([_upsample_2x(top_down4), p3]))
        out4 = self.up4(self.joins[2]([self.shrink3(out3), top_down4, *skip4]))
        return [out3, out4, self.up5(self.joins[3]([self.shrink4(out4), lateral5, *skip5]))]


class Yolov8Neck(nn.Module):
    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        c3, c4, c5 = channels
        self.down4, self.down3 = C2f(c5 + c4, c4), C2f(c4 + c3, c3)
        self.shrink3, self.up4 = SiluConv(c3, c3, 3, stride=2), C2f(c3 + c4, c4)
        self.shrink4, self.up5 = SiluConv(c4, c4, 3, stride=2), C2f(c4 + c5, c5)

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        p3, p4, p5 = features
        top_down4 = self.down4(torch.cat([_upsample_2x(p5), p4], 1))
        out3 = self.down3(torch.cat([_upsample_2x(top_down4), p3], 1))
        out4 = self.up4(torch.cat([self.shrink3(out3), top_down4], 1))
        return [out3, out4, self.up5(torch.cat([self.shrink4(out4), p5], 1))]


class TopDownPyramid(nn.Module):
    """Adds each coarser level to the next finer one. All levels have the same width."""

    def __init__(self, width: int, level_count: int) -> None:
        super().__init__()
        self.smooth = nn.ModuleList(Conv(width, width, 3) for _ in range(level_count))

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        merged_levels: list[Tensor] = []
        for level, smooth in zip(reversed(features), self.smooth, strict=True):
            if merged_levels:
                level = level + _upsample_2x(merged_levels[0])
            merged_levels.insert(0, smooth(level))
        return merged_levels
