"""The anchor-free head: class scores, and a distribution over the distance to each side of the box."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from dyolo_training.networks.layers.backbones import STRIDES
from dyolo_training.networks.layers.conv import Conv
from dyolo_training.networks.layers.csp import SiluConv

_MAX_LOG_SIZE = 7.0  # of a box side in cells; keeps the unconstrained boxes of empty cells finite


@dataclass
class Prediction:
    """For B images, C classes and the A cells of all levels."""

    logits: Tensor  # (B, C, A)
    sides: Tensor  # (B, 4, bins, A), logits of the distance left, up, right and down, in cells
    centres: Tensor  # (2, A), pixels
    strides: Tensor  # (A,)

    def decode_xyxy(self) -> Tensor:
        """Return (B, 4, A) boxes in pixels."""
        bins = torch.arange(self.sides.shape[2], dtype=torch.float32, device=self.sides.device)[:, None]
        distances = (self.sides.float().softmax(2) * bins).sum(2) * self.strides
        return torch.cat([self.centres - distances[:, :2], self.centres + distances[:, 2:]], 1)

    def decode_output(self) -> Tensor:
        """Return the runtime's (B, 4 + C, A) layout: centre x, centre y, width, height and scores."""
        top_left, bottom_right = self.decode_xyxy().split(2, 1)
        return torch.cat(
            [(top_left + bottom_right) * 0.5, bottom_right - top_left, self.logits.float().sigmoid()], 1
        )


class DirectPrediction(Prediction):
    """With one bin, `sides` holds the box's offset from the cell and its size's logarithm, in cells.

    It decodes in a fraction of the time, and a box may be far larger than its cell's bins would reach.
    """

    def decode_xyxy(self) -> Tensor:
        centre, size = self._decode_centres_and_sizes()
        return torch.cat([centre - size / 2, centre + size / 2], 1)

    def decode_output(self) -> Tensor:
        return torch.cat([*self._decode_centres_and_sizes(), self.logits.float().sigmoid()], 1)

    def _decode_centres_and_sizes(self) -> tuple[Tensor, Tensor]:
        offset, log_size = self.sides.float().flatten(1, 2).split(2, 1)
        return self.centres + offset * self.strides, log_size.clamp(max=_MAX_LOG_SIZE).exp() * self.strides


def compute_cell_centres(level: Tensor, stride: int) -> Tensor:
    """Return the (2, H x W) cell centres, in pixels, of a (B, C, H, W) `level` with this `stride`."""
    rows, columns = (torch.arange(length, device=level.device) for length in level.shape[2:])
    return (torch.stack(torch.meshgrid(columns, rows, indexing="xy")).flatten(1) + 0.5) * stride


def concatenate_levels(logits: list[Tensor], sides: list[Tensor]) -> Prediction:
    """Concatenate each level's (B, C, H, W) and (B, 4 x bins, H, W) maps."""
    centres = [compute_cell_centres(level, stride) for level, stride in zip(logits, STRIDES, strict=True)]
    strides = [torch.full_like(level[0], stride) for level, stride in zip(centres, STRIDES, strict=True)]
    all_sides = torch.cat([level.flatten(2) for level in sides], 2)
    return (DirectPrediction if all_sides.shape[1] == 4 else Prediction)(
        torch.cat([level.flatten(2) for level in logits], 2),
        all_sides.reshape(all_sides.shape[0], 4, -1, all_sides.shape[2]),
        torch.cat(centres, 1),
        torch.cat(strides),
    )


def create_score_layer(in_channels: int, out_channels: int, prior: float = 0.005) -> nn.Conv2d:
    """Create the convolution before a sigmoid, with an initial output probability of about `prior`."""
    layer = nn.Conv2d(in_channels, out_channels, 1)
    nn.init.constant_(layer.get_parameter("bias"), math.log(prior / (1 - prior)))
    return layer


def _create_box_layer(in_channels: int, bin_count: int) -> nn.Conv2d:
    """Create the last convolution of a box branch, initialised to predict small boxes."""
    layer = nn.Conv2d(in_channels, 4 * bin_count, 1)
    layer.get_parameter("bias").data = -0.4 * torch.arange(bin_count).float().repeat(4)
    return layer


class CoupledHead(nn.Module):
    """A head whose box and class branches share one 3x3 convolution per level."""

    def __init__(self, width: int, class_count: int, bin_count: int) -> None:
        super().__init__()
        self.stems = nn.ModuleList(Conv(width, width, 3) for _ in STRIDES)
        self.classes = nn.ModuleList(create_score_layer(width, class_count) for _ in STRIDES)
        self.sides = nn.ModuleList(_create_box_layer(width, bin_count) for _ in STRIDES)

    def forward(self, features: list[Tensor]) -> Prediction:
        features = _apply_per_level(self.stems, features)
        return concatenate_levels(
            _apply_per_level(self.classes, features), _apply_per_level(self.sides, features)
        )


class DecoupledHead(nn.Module):
    """YOLOv8n's head: the box and class branches each have two 3x3 convolutions per level."""

    def __init__(self, channels: list[int], class_count: int, width: int = 64, bin_count: int = 16) -> None:
        super().__init__()
        self.class_stems, self.side_stems = (
            nn.ModuleList(
                nn.Sequential(SiluConv(channel_count, width, 3), SiluConv(width, width, 3))
                for channel_count in channels
            )
            for _ in range(2)
        )
        self.classes = nn.ModuleList(create_score_layer(width, class_count) for _ in channels)
        self.sides = nn.ModuleList(_create_box_layer(width, bin_count) for _ in channels)

    def forward(self, features: list[Tensor]) -> Prediction:
        return concatenate_levels(
            _apply_per_level(self.classes, _apply_per_level(self.class_stems, features)),
            _apply_per_level(self.sides, _apply_per_level(self.side_stems, features)),
        )


def _apply_per_level(layers: nn.ModuleList, features: list[Tensor]) -> list[Tensor]:
    return [layer(level) for layer, level in zip(layers, features, strict=True)]
