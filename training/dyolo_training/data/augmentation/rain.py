"""Rain augmentation: blurred, nearly parallel streaks and a small loss of contrast."""

import cv2
import numpy as np

from dyolo_ros.imaging.fog_synthesis import apply_scattering_model
from dyolo_ros.imaging.image import Image

_PIXELS_PER_STREAK = (250, 1500)  # from heavy to light rain
_STREAK_GREY = 215


def add_rain(image: Image, rng: np.random.Generator) -> Image:
    height, width = image.shape[:2]
    streak_count = int(height * width / rng.uniform(*_PIXELS_PER_STREAK))
    angles = rng.normal(rng.uniform(-0.4, 0.4), 0.03, streak_count)
    half_lengths = np.stack([np.sin(angles), np.cos(angles)], 1) * rng.uniform(3, 14, (streak_count, 1))
    centres = rng.random((streak_count, 2)) * (width, height)
    streaks = np.zeros((height, width), np.uint8)
    cv2.polylines(
        streaks,
        list(np.stack([centres - half_lengths, centres + half_lengths], 1).astype(np.int32)),
        False,
        255,
        1,
        cv2.LINE_AA,
    )
    opacity = cv2.GaussianBlur(streaks, (3, 3), 0.7) / 255 * rng.uniform(0.3, 0.8)
    return apply_scattering_model(
        image, (rng.uniform(0.8, 1) * (1 - opacity)).astype(np.float32), _STREAK_GREY
    )
