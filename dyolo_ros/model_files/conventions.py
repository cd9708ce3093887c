"""The resizing and box suppression that a detector expects from the host."""

from dataclasses import dataclass
from enum import Enum, auto


class ResizeMode(Enum):
    """The method that resizes a frame to the network's input size."""

    PAD_BOTTOM_RIGHT = auto()  # keeps the aspect ratio
    PAD_BOTH_SIDES = auto()  # keeps the aspect ratio, and centres the frame
    STRETCH = auto()
    STRETCH_ANTIALIASED = auto()  # with Pillow's bilinear filter
    STRETCH_UNROUNDED = auto()  # in floating point


class ClassGrouping(Enum):
    """The grouping of classes that suppress each other in NMS."""

    CONFUSABLE = auto()  # such as a car, a bus and a truck
    EACH_CLASS = auto()
    ALL_CLASSES = auto()


@dataclass(frozen=True, kw_only=True)
class Suppression:
    """The settings of NMS. The defaults are those of the shipped models."""

    iou_threshold: float = 0.55  # 1 suppresses nothing
    class_grouping: ClassGrouping = ClassGrouping.CONFUSABLE
    best_class_only: bool = False  # whether a cell gives at most one box
    max_detections: int = 500


@dataclass(frozen=True, kw_only=True)
class Conventions:
    """A detector's pre- and postprocessing settings. The defaults are those of the shipped models."""

    resize_mode: ResizeMode = ResizeMode.PAD_BOTTOM_RIGHT
    suppression: Suppression = Suppression()
    allows_bf16: bool = True  # False if the graph refines coordinates, which BF16 rounds to 8 bits

    @property
    def has_float_input(self) -> bool:
        """Whether the converted graph takes float32 pixels from 0 to 1, instead of uint8."""
        return self.resize_mode is ResizeMode.STRETCH_UNROUNDED
