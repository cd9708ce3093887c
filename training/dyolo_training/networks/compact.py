"""The default model: D-YOLO's two branches between a small backbone and a narrow feature pyramid."""

from torch import Tensor, nn

from dyolo_training.networks.layers.adaption import FeatureAdaption
from dyolo_training.networks.layers.anchor_free_head import CoupledHead, Prediction
from dyolo_training.networks.layers.backbones import STRIDES, TimmBackbone
from dyolo_training.networks.layers.conv import Conv
from dyolo_training.networks.layers.fusion import AttentionFusion
from dyolo_training.networks.layers.necks import TopDownPyramid
from dyolo_training.networks.multi_scale import FusedPrediction, predict_multi_scale
from dyolo_training.settings.networks import CompactNetwork


class CompactDetector(nn.Module):
    def __init__(self, settings: CompactNetwork, class_count: int, *, pretrained: bool) -> None:
        super().__init__()
        width = settings.width
        self.backbone = TimmBackbone(settings.backbone, pretrained=pretrained)
        self.narrow = nn.ModuleList(
            Conv(channel_count, width, activation=nn.Identity) for channel_count in self.backbone.channels
        )
        adapted_strides = [
            stride for stride in STRIDES if settings.adaption and stride >= settings.adaption_from
        ]
        self.adaption = nn.ModuleList(FeatureAdaption(width, expansion=1) for _ in adapted_strides)
        self.fusion = nn.ModuleList(AttentionFusion(width, depthwise=True) for _ in adapted_strides)
        self.pyramid = TopDownPyramid(width, len(STRIDES))
        self.head = CoupledHead(width, class_count, settings.bins)
        self.dehazed_channels = [width] * len(STRIDES)
        self.scales = settings.scales

    def forward(self, pixels: Tensor) -> tuple[Prediction | FusedPrediction, list[Tensor]]:
        """Return the prediction, and the dehazed features that a teacher is compared with."""
        if self.scales and not self.training:
            return predict_multi_scale(self._predict_single_scale, pixels, self.scales)
        return self._predict_single_scale(pixels)

    def _predict_single_scale(self, pixels: Tensor) -> tuple[Prediction, list[Tensor]]:
        hazy_features = [
            narrow(level) for narrow, level in zip(self.narrow, self.backbone(pixels), strict=True)
        ]
        first_adapted_index = len(hazy_features) - len(self.adaption)
        unadapted_features, hazy_features = (
            hazy_features[:first_adapted_index],
            hazy_features[first_adapted_index:],
        )
        dehazed_features = [adapt(level) for adapt, level in zip(self.adaption, hazy_features, strict=True)]
        fused_features = [
            fuse(hazy_level, dehazed_level)
            for fuse, hazy_level, dehazed_level in zip(
                self.fusion, hazy_features, dehazed_features, strict=True
            )
        ]
        return self.head(
            self.pyramid(unadapted_features + fused_features)
        ), unadapted_features + dehazed_features
