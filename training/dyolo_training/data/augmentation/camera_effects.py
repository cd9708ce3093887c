"""Camera augmentation: exposure, colour, noise, sharpening and JPEG compression."""

import cv2
import numpy as np

from dyolo_ros.imaging.image import Image

_LUMA = np.array([[0.114, 0.587, 0.299]] * 3)


def apply_camera_effects(image: Image, monochrome_probability: float, rng: np.random.Generator) -> Image:
    """Return `image` with random camera effects, in greyscale with `monochrome_probability`."""
    saturation = rng.uniform(0.4, 1.3)
    colour_matrix = (saturation * np.eye(3) + (1 - saturation) * _LUMA) * rng.uniform(0.96, 1.04, (3, 1))
    colour_matrix = (_LUMA if rng.random() < monochrome_probability else colour_matrix) * rng.uniform(
        0.7, 1.15
    )
    if rng.random() < 0.25:
        image = np.asarray(cv2.add(image, rng.integers(0, rng.integers(2, 9), image.shape, np.uint8)))
    image = np.asarray(cv2.transform(image, colour_matrix))
    if rng.random() < 0.3:  # imitates a large frame that was downscaled without anti-aliasing
        amount = rng.uniform(0.3, 1.8)
        image = np.asarray(cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, (3, 3), 0), -amount, 0))
    if rng.random() < 0.3:
        _, jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(45, 95))])
        image = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR))
    return image
