"""Enumerations for the settings shared by the library, the command line and the node."""

from enum import Enum
from typing import TypeVar

from dyolo_ros.errors import InputError

_Self = TypeVar("_Self", bound="Choice")

ROTATION_FROM_TF = -1.0  # a value of `camera_rotations` and `--camera-rotation`
DEFAULT_GROUND_FRAME = "base_footprint"
DEFAULT_CORRIDOR_HALF_WIDTH = 1.0  # metres
DEFAULT_LABEL_FRAME_COUNT = 500  # frames that `dyolo label` selects from bags and videos


class Choice(str, Enum):
    """A string enumeration that is formatted as its value."""

    def __str__(self) -> str:
        return str(self.value)

    @classmethod
    def parse(cls: type[_Self], value: str) -> _Self:
        """Return the member equal to `value`, or raise an `InputError` that lists the valid values."""
        if value not in list(cls):
            raise InputError(f"{cls.__name__.lower()} must be one of {', '.join(cls)}, not {value!r}")
        return cls(value)


class Dehaze(Choice):
    AUTO = "auto"
    ALWAYS = "always"
    NEVER = "never"


class Rectification(Choice):
    AUTO = "auto"  # guessed from the image topic's name
    RECTIFIED = "rectified"
    RAW = "raw"


class Backend(Choice):
    AUTO = "auto"
    TENSORRT = "tensorrt"
    TENSORRT_INT8 = "tensorrt-int8"  # uses the model's calibrated INT8 scales
    OPENVINO = "openvino"
    OPENVINO_FLOAT = "openvino-float"  # ignores the model's INT8 graph
