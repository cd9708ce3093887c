"""Rotation of images, sizes and boxes. A rotation is a multiple of 90 degrees, and positive is clockwise."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dyolo_ros.errors import InputError
from dyolo_ros.imaging.image import ImageSize

_OPENCV_ROTATION_CODES = {
    90: cv2.ROTATE_90_CLOCKWISE,
    180: cv2.ROTATE_180,
    270: cv2.ROTATE_90_COUNTERCLOCKWISE,
}


def normalise_rotation(degrees: float) -> int:
    """Return `degrees` as 0, 90, 180 or 270. Raise `InputError` if it is not a multiple of 90."""
    if degrees % 90 != 0:
        raise InputError(f"a camera rotation must be 0, 90, 180 or 270 degrees clockwise, got {degrees:g}")
    return int(degrees % 360)


def rotate_size(size: ImageSize, rotation: int) -> ImageSize:
    """Return the size of an image of `size` after `rotation`."""
    return ImageSize(height=size.width, width=size.height) if rotation % 180 else size


def rotate_image(image: NDArray[np.uint8], rotation: int) -> NDArray[np.uint8]:
    """Return `image` rotated by `rotation`. A rotation of 0 returns it without a copy."""
    rotation_code = _OPENCV_ROTATION_CODES.get(rotation % 360)
    return image if rotation_code is None else np.asarray(cv2.rotate(image, rotation_code))


def rotate_boxes(xyxy: NDArray[np.float32], image_size: ImageSize, rotation: int) -> NDArray[np.float32]:
    """Return the coordinates of the boxes `xyxy` after their image of `image_size` is rotated."""
    for _ in range(rotation // 90 % 4):
        left, top, right, bottom = xyxy.T
        xyxy = np.stack([image_size.height - bottom, left, image_size.height - top, right], axis=1)
        image_size = rotate_size(image_size, 90)
    return xyxy
