"""A real photograph, for tests of checks that a synthetic scene would not exercise."""

import cv2

from dyolo_ros.resources import get_sample_image_path


def read_photograph(width=640, height=360):
    """Return the sample photograph of cars on a road as a BGR image."""
    return cv2.resize(cv2.imread(str(get_sample_image_path())), (width, height), interpolation=cv2.INTER_AREA)
