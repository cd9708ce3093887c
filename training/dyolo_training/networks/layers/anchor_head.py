"""YOLOv5's head: each cell adjusts three anchor boxes."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from dyolo_training.networks.layers.anchor_free_head import compute_cell_centres, create_score_layer
from dyolo_training.networks.layers.backbones import STRIDES

# Width and height in pixels for each level, from the clustering of COCO's boxes in YOLOv3 and YOLOv5.
ANCHORS = (
    ((10, 13), (16, 30), (33, 23)),
    ((30, 61), (62, 45), (59, 119)),
    ((116, 90), (156, 198), (373, 326)),
)
_ANCHORS_PER_CELL = 3


@dataclass
class AnchorLevel:
    """Logits for B images, 3 anchors, C classes and the H x W cells of one level."""

    boxes: Tensor  # (B, 3, 4, H x W)
    objectness: Tensor  # (B, 3, 1, H x W)
    classes: Tensor  # (B, 3, C, H x W)
    centres: Tensor  # (2, H x W), pixels
    anchors: Tensor  # (3, 2), pixels
    stride: int

    def decode_xywh(self) -> Tensor:
        """Return (B, 3, 4, H x W) boxes, at most one cell from their cell and 4 times their anchor."""
        offset, scale = self.boxes.float().sigmoid().split(2, 2)
        centre = (offset - 0.5) * (2.0 * self.stride) + self.centres
        return torch.cat([centre, scale * scale * 4.0 * self.anchors[:, :, None]], 2)


@dataclass
class AnchorPrediction:
    levels: list[AnchorLevel]

    def decode_output(self) -> Tensor:
        """Return the runtime's (B, 4 + C, boxes) layout: centre x, centre y, width, height and scores."""
        outputs = [
            torch.cat(
                [level.decode_xywh(), level.objectness.float().sigmoid() * level.classes.float().sigmoid()], 2
            )
            for level in self.levels
        ]
        return torch.cat([output.transpose(1, 2).flatten(2) for output in outputs], 2)


class AnchorHead(nn.Module):
    anchors: Tensor

    def __init__(self, channels: list[int], class_count: int) -> None:
        super().__init__()
        self.register_buffer("anchors", torch.tensor(ANCHORS, dtype=torch.float32), persistent=False)
        self.boxes = nn.ModuleList(
            nn.Conv2d(channel_count, _ANCHORS_PER_CELL * 4, 1) for channel_count in channels
        )
        self.objectness = nn.ModuleList(
            create_score_layer(channel_count, _ANCHORS_PER_CELL) for channel_count in channels
        )
        self.classes = nn.ModuleList(
            create_score_layer(channel_count, _ANCHORS_PER_CELL * class_count, 0.6 / class_count)
            for channel_count in channels
        )

    def forward(self, features: list[Tensor]) -> AnchorPrediction:
        return AnchorPrediction([self._predict_level(index, x) for index, x in enumerate(features)])

    def _predict_level(self, index: int, x: Tensor) -> AnchorLevel:
        batch, _, height, width = x.shape
        boxes, objectness, classes = (
            layers[index](x).reshape(batch, _ANCHORS_PER_CELL, -1, height * width)
            for layers in (self.boxes, self.objectness, self.classes)
        )
        centres = compute_cell_centres(x, STRIDES[index])
        return AnchorLevel(boxes, objectness, classes, centres, self.anchors[index], STRIDES[index])
