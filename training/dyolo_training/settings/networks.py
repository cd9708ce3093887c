"""The keys under a detector's `network` and `teacher`."""

from typing import Annotated, Any, Literal

from pydantic import Discriminator, Field, NonNegativeFloat, PositiveInt, Tag

from dyolo_training.settings.common import Fraction, Section

_MOBILENET = "mobilenetv4_conv_small.e2400_r224_in1k"


class CompactNetwork(Section):
    """A timm backbone with a narrow feature pyramid.

    Stored recipes rely on these defaults. The `default` recipe sets `bins: 1` and `adaption_from: 16`.
    """

    family: Literal["compact"] = "compact"
    backbone: str = _MOBILENET  # a timm model
    width: PositiveInt = 48  # channels of the pyramid and the head
    bins: PositiveInt = 12  # a box reaches up to bins - 1 cells from its cell; with 1, any distance
    adaption: bool = True  # D-YOLO's feature adaption and attention fusion
    adaption_from: Literal[8, 16, 32] = 8  # the finest stride that has them
    # Outside training, run at these eighths of the input size, each also mirrored, and fuse the boxes.
    scales: tuple[Annotated[int, Field(ge=1, le=8)], ...] = ()


class HybridNetwork(Section):
    """A vision transformer in parallel with a CNN, for training on a GPU."""

    family: Literal["hybrid"]
    backbone: str = _MOBILENET  # a timm CNN, which runs at the full input resolution
    transformer: str = "vit_small_patch14_reg4_dinov2.lvd142m"  # a timm DINOv2 model with register tokens
    depth: PositiveInt = 11  # the number of transformer blocks that are kept


class Yolov5Network(Section):
    """YOLOv5s. With all four options enabled, it is the lightweight YOLOv5s."""

    family: Literal["yolov5"]
    shufflenet: bool = False
    gsconv: bool = False
    bifpn: bool = False
    cbam: bool = False


class Yolov8Network(Section):
    """YOLOv8n. With `adaption: odconv` and `fusion: attention`, it is D-YOLO."""

    family: Literal["yolov8"]
    adaption: Literal["none", "odconv", "plain"] = "none"  # the adapter's convolutions
    kernels: PositiveInt = 1  # the kernel count of each ODConv
    fusion: Literal["none", "sum", "attention"] = "none"  # how hazy and dehazed features are combined


def _get_family(value: Any) -> str:
    return str(value.get("family", "compact") if isinstance(value, dict) else getattr(value, "family", ""))


Network = Annotated[
    Annotated[CompactNetwork, Tag("compact")]
    | Annotated[HybridNetwork, Tag("hybrid")]
    | Annotated[Yolov5Network, Tag("yolov5")]
    | Annotated[Yolov8Network, Tag("yolov8")],
    Discriminator(_get_family),
]


class DistillationSettings(Section):
    """Distillation from a teacher whose input is the clear image. It applies to any detector."""

    model: str | None = None  # a teacher detector for features, scores and boxes; replaces `backbone`
    prediction_weight: NonNegativeFloat = 1.0  # of the detection loss against that detector's output
    backbone: str = _MOBILENET  # a timm model: D-YOLO's clear feature extractor, for features only
    weights: str | None = None  # a compact model whose backbone replaces ImageNet's weights
    distance: Literal["cwd", "pwd", "mimic-l1", "mimic-l2", "mgd"] = "cwd"
    level_weights: tuple[float, float, float] = (0.7, 0.2, 0.1)  # strides 8, 16 and 32
    weight: NonNegativeFloat = 1.0  # of the feature loss
    first_weight: NonNegativeFloat | None = None  # the initial value of a linear ramp to `weight`
    detection_weight: NonNegativeFloat = 1.0  # of the detection loss during distillation
    until: Fraction = 0.3  # the progress at which distillation ends
    freeze_adaption: bool = False  # freeze the feature adaption layers after `until`
