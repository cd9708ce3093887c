"""The calibration of the benchmarks' cameras."""

import numpy as np
from sensor_msgs.msg import CameraInfo

from dyolo_ros.imaging.image import ImageSize


def create_camera_info(size: ImageSize) -> CameraInfo:
    """Return the CameraInfo of a pinhole camera whose focal length equals the width of `size`."""
    height, width = size
    intrinsics = np.array([width, 0, width / 2, 0, width, height / 2, 0, 0, 1], float)
    return CameraInfo(width=width, height=height, k=intrinsics)
