"""Letterboxing of a frame to the network input size, and the inverse mapping for boxes."""

from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.imaging.image import Image, ImageSize, resize_image

PADDING_VALUE = 114  # the grey level with which YOLO training images are padded

# A network's input size, or several, of which a frame uses the one that keeps its highest resolution.
TargetSize = ImageSize | tuple[ImageSize, ...]
FULL_RESOLUTION = (ImageSize(1 << 16, 1 << 16),)  # a target size that no frame is downscaled for


def compute_scale(source_size: ImageSize, target_size: ImageSize) -> float:
    """Return the largest factor by which `source_size` can be scaled to fit inside `target_size`."""
    return min(target_size.height / source_size.height, target_size.width / source_size.width)


@lru_cache(maxsize=64)
def select_target_size(source_size: ImageSize, target_size: TargetSize) -> ImageSize:
    """Return the first of the sizes in `target_size` that gives `source_size` its largest scale."""
    if isinstance(target_size, ImageSize):
        return target_size
    return max(target_size, key=partial(compute_scale, source_size))


def compute_fitted_size(source_size: ImageSize, target_size: TargetSize) -> ImageSize:
    """Return the largest size with the aspect ratio of `source_size` that fits inside `target_size`."""
    scale = compute_scale(source_size, select_target_size(source_size, target_size))
    return ImageSize(max(1, round(source_size.height * scale)), max(1, round(source_size.width * scale)))


def resize_keeping_aspect_ratio(image: Image, target_size: ImageSize) -> Image:
    """Resize `image` to the largest size with the same aspect ratio that fits inside `target_size`."""
    return resize_image(image, compute_fitted_size(ImageSize.from_image(image), target_size))


def copy_with_padding(destination: Image, image: Image) -> None:
    """Copy `image` to the top left of `destination`, and fill the remainder with `PADDING_VALUE`."""
    height, width = image.shape[:2]
    destination[:height, :width] = image
    destination[:height, width:] = PADDING_VALUE
    destination[height:] = PADDING_VALUE


def copy_centred(destination: Image, image: Image) -> tuple[int, int]:
    """Copy `image` to the centre of `destination`, pad it with `PADDING_VALUE`, and return its x and y."""
    top, left = ((destination.shape[axis] - image.shape[axis]) // 2 for axis in (0, 1))
    destination[:top] = destination[:, :left] = PADDING_VALUE
    copy_with_padding(destination[top:, left:], image)
    return left, top


def scale_boxes_to_source(
    xyxy: NDArray[np.float32], resized_image: Image, source_size: ImageSize
) -> NDArray[np.float32]:
    """Scale the boxes `xyxy` from the coordinates of `resized_image` to those of `source_size`."""
    resized_height, resized_width = resized_image.shape[:2]
    # Divide first, so that a coordinate on the image border maps exactly to the source's border.
    normalised_xyxy = xyxy / ((resized_width, resized_height) * 2)
    return np.asarray(normalised_xyxy * ((source_size.width, source_size.height) * 2), np.float32)
