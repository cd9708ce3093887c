"""YOLOv8n, and D-YOLO (section III) with the intermediate ablation variants."""

from torch import Tensor, nn

from dyolo_training.networks.layers.adaption import FeatureAdaption
from dyolo_training.networks.layers.anchor_free_head import DecoupledHead, Prediction
from dyolo_training.networks.layers.csp import C2f, build_csp_darknet
from dyolo_training.networks.layers.fusion import AttentionFusion, SumFusion
from dyolo_training.networks.layers.necks import Yolov8Neck
from dyolo_training.settings.networks import Yolov8Network


class Yolov8Detector(nn.Module):
    def __init__(self, settings: Yolov8Network, class_count: int) -> None:
        super().__init__()
        self.backbone = build_csp_darknet(16, 3, C2f, (1, 2, 2, 1))
        self.dehazed_channels = channels = self.backbone.channels
        self.adaption = nn.ModuleList(
            FeatureAdaption(channel_count, kernels=settings.kernels, dynamic=settings.adaption == "odconv")
            for channel_count in channels
            if settings.adaption != "none"
        )
        self.fusion = nn.ModuleList(
            AttentionFusion(channel_count) if settings.fusion == "attention" else SumFusion()
            for channel_count in channels
            if settings.fusion != "none"
        )
        self.neck = Yolov8Neck(channels)
        self.head = DecoupledHead(channels, class_count)

    def forward(self, pixels: Tensor) -> tuple[Prediction, list[Tensor]]:
        """Return the prediction, and the dehazed features that a teacher is compared with."""
        hazy_features = dehazed_features = self.backbone(pixels)
        if self.adaption:
            dehazed_features = [
                adapt(level) for adapt, level in zip(self.adaption, hazy_features, strict=True)
            ]
        fused_features = dehazed_features
        if self.fusion:
            fused_features = [
                fuse(hazy_level, dehazed_level)
                for fuse, hazy_level, dehazed_level in zip(
                    self.fusion, hazy_features, dehazed_features, strict=True
                )
            ]
        return self.head(self.neck(fused_features)), dehazed_features
