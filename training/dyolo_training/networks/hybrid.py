"""A detector with two backbones, a vision transformer and a small CNN, and YOLOv8's neck and head."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dyolo_training.networks.layers.anchor_free_head import DecoupledHead, Prediction
from dyolo_training.networks.layers.backbones import STRIDES, TimmBackbone
from dyolo_training.networks.layers.conv import Conv
from dyolo_training.networks.layers.csp import SiluConv
from dyolo_training.networks.layers.necks import Yolov8Neck
from dyolo_training.networks.layers.vision_transformer import VisionTransformerBackbone
from dyolo_training.settings.networks import HybridNetwork

_UPSCALE_FACTOR = 3  # from the token grid to the finest pyramid level
_TOKEN_CHANNELS = 320
_SEMANTIC_CHANNELS = (64, 160, 224)  # the transformer's contribution to each level
_PYRAMID_CHANNELS = [96, 160, 224]


class HybridDetector(nn.Module):
    def __init__(self, settings: HybridNetwork, class_count: int, *, pretrained: bool) -> None:
        super().__init__()
        self.backbone = TimmBackbone(settings.backbone, pretrained=pretrained)
        self.transformer = VisionTransformerBackbone(
            settings.transformer, settings.depth, _UPSCALE_FACTOR * STRIDES[0], pretrained=pretrained
        )
        self.token_projection = SiluConv(self.transformer.channel_count, _TOKEN_CHANNELS)
        finest, *coarser = _SEMANTIC_CHANNELS
        self.level_projections = nn.ModuleList(
            [
                nn.Sequential(
                    SiluConv(_TOKEN_CHANNELS, finest * _UPSCALE_FACTOR**2), nn.PixelShuffle(_UPSCALE_FACTOR)
                ),
                *(SiluConv(_TOKEN_CHANNELS, channel_count) for channel_count in coarser),
            ]
        )
        self.level_fusions = nn.ModuleList(
            Conv(semantic + detail, output, activation=nn.Identity)
            for semantic, detail, output in zip(
                _SEMANTIC_CHANNELS, self.backbone.channels, _PYRAMID_CHANNELS, strict=True
            )
        )
        self.dehazed_channels = _PYRAMID_CHANNELS
        self.neck = Yolov8Neck(_PYRAMID_CHANNELS)
        self.head = DecoupledHead(_PYRAMID_CHANNELS, class_count)

    def forward(self, pixels: Tensor) -> tuple[Prediction, list[Tensor]]:
        """Return the prediction, and the fused backbone features for distillation."""
        tokens, features = self.token_projection(self.transformer(pixels)), []
        levels = zip(self.level_projections, self.level_fusions, self.backbone(pixels), strict=True)
        for projection, fusion, detail in levels:
            semantic = functional.interpolate(projection(tokens), detail.shape[2:], mode="bilinear")
            features.append(fusion(torch.cat([semantic, detail], 1)))
        return self.head(self.neck(features)), features
