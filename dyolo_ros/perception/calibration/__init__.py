"""Camera intrinsics, and the camera's pose relative to the road."""

from dyolo_ros.perception.calibration.intrinsics import Calibration
from dyolo_ros.perception.calibration.mount import Mount

__all__ = ["Calibration", "Mount"]
