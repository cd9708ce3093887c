"""YOLOv5s, and the lightweight YOLOv5s (section 3) with the intermediate ablation variants."""

from torch import Tensor, nn

from dyolo_training.networks.layers.anchor_head import AnchorHead, AnchorPrediction
from dyolo_training.networks.layers.cbam import CBAM
from dyolo_training.networks.layers.csp import C3, SiluConv, build_csp_darknet
from dyolo_training.networks.layers.necks import Yolov5Neck
from dyolo_training.networks.layers.shuffle import GSConv, build_shufflenet
from dyolo_training.settings.networks import Yolov5Network


class LevelAttention(nn.Module):
    """A 1x1 convolution and CBAM on each level."""

    def __init__(self, channels: list[int]) -> None:
        super().__init__()
        self.levels = nn.ModuleList(
            nn.Sequential(SiluConv(channel_count, channel_count), CBAM(channel_count))
            for channel_count in channels
        )

    def forward(self, features: list[Tensor]) -> list[Tensor]:
        return [attend(x) for attend, x in zip(self.levels, features, strict=True)]


class Yolov5Detector(nn.Module):
    def __init__(self, settings: Yolov5Network, class_count: int) -> None:
        super().__init__()
        self.backbone = (
            build_shufflenet() if settings.shufflenet else build_csp_darknet(32, 6, C3, (1, 2, 3, 1))
        )
        self.dehazed_channels = channels = self.backbone.channels
        neck = Yolov5Neck(channels, GSConv if settings.gsconv else SiluConv, bifpn=settings.bifpn)
        self.neck = (
            nn.Sequential(LevelAttention(channels), neck, LevelAttention(channels)) if settings.cbam else neck
        )
        self.head = AnchorHead(channels, class_count)

    def forward(self, pixels: Tensor) -> tuple[AnchorPrediction, list[Tensor]]:
        """Return the prediction, and the features that a teacher is compared with."""
        features = self.backbone(pixels)
        return self.head(self.neck(features)), features
