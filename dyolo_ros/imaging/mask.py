"""A camera's mask, which marks the pixels that do not show the scene, such as the bonnet."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
import PIL.ImageOps
from numpy.typing import NDArray

from dyolo_ros.errors import FrameError, InputError
from dyolo_ros.imaging.image import Image, ImageSize, convert_to_bgr
from dyolo_ros.imaging.letterbox import PADDING_VALUE
from dyolo_ros.imaging.rotation import rotate_image

_MAX_BLACK_FRACTION = 1 / 16  # of the brightest value, for JPEG artefacts and for masks of 0 and 1
_MIN_VALID_FRACTION = 0.01  # of the mask's area
_MIN_VALID_BOX_FRACTION = 0.5  # of a box's area
_ASPECT_RATIO_TOLERANCE = 0.02


class ResizedMask:
    """A mask with the size and orientation of a resized frame.

    Attributes:
        valid_pixels: Shape (height, width): 0 for an ignored pixel, and 255 for any other.
    """

    def __init__(self, valid_pixels: NDArray[np.uint8]) -> None:
        self.valid_pixels = valid_pixels
        self._summed_area_table = np.asarray(cv2.integral(valid_pixels // 255))
        self._padding = np.full((*valid_pixels.shape, 3), PADDING_VALUE, np.uint8)

    def fill_ignored_pixels(self, image: Image) -> Image:
        """Return a copy of `image` in which the ignored pixels have the letterbox padding's value."""
        return np.asarray(cv2.copyTo(image, self.valid_pixels, self._padding.copy()))

    def find_valid_boxes(self, xyxy: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Return True for each box in `xyxy` that has at most half of its area on ignored pixels."""
        height, width = self.valid_pixels.shape
        left, top = np.floor(xyxy[:, :2]).astype(np.intp).T
        right, bottom = np.minimum(np.ceil(xyxy[:, 2:]).astype(np.intp), (width, height)).T
        table = self._summed_area_table
        valid_areas = table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]
        return np.asarray(valid_areas >= _MIN_VALID_BOX_FRACTION * (right - left) * (bottom - top))


class CameraMask:
    """An image whose black pixels are ignored, in the orientation in which the camera sends its frames.

    Args:
        source: An image file, or a greyscale, BGR or boolean array, with the frames' aspect ratio.

    Raises:
        InputError: `source` is not a readable image, or almost all of it is black.
    """

    def __init__(self, source: str | Path | NDArray[Any]) -> None:
        if isinstance(source, np.ndarray):
            self._name, image = "array", source.view(np.uint8) if source.dtype == bool else source
        else:
            self._name, image = str(source), _read_on_white_background(Path(source).expanduser())
        brightness = convert_to_bgr(image).max(axis=2)
        self._valid_pixels = (brightness > _MAX_BLACK_FRACTION * brightness.max()) * np.uint8(255)
        if np.count_nonzero(self._valid_pixels) < _MIN_VALID_FRACTION * brightness.size:
            raise InputError(
                f"the camera mask {self._name} is over {1 - _MIN_VALID_FRACTION:.0%} black, so nothing could "
                "be detected: expected black only where pixels are to be ignored"
            )
        self.get_resized = lru_cache(maxsize=8)(self._resize_and_rotate)

    def validate_frame_size(self, frame_size: ImageSize) -> None:
        """Raise `FrameError` if the aspect ratio of `frame_size` differs from the mask's."""
        height, width = self._valid_pixels.shape
        if not math.isclose(
            width * frame_size.height, height * frame_size.width, rel_tol=_ASPECT_RATIO_TOLERANCE
        ):
            raise FrameError(
                f"the camera mask {self._name} is {width}x{height}: expected the aspect ratio of the "
                f"{frame_size.width}x{frame_size.height} frame, before any rotation"
            )

    def _resize_and_rotate(self, size: ImageSize, rotation: int) -> ResizedMask:
        """Resize the mask to `size`, and then rotate it. A partly ignored pixel is ignored."""
        resized_pixels = cv2.resize(self._valid_pixels, size.to_opencv(), interpolation=cv2.INTER_AREA)
        return ResizedMask(rotate_image((resized_pixels == 255) * np.uint8(255), rotation))


def _read_on_white_background(path: Path) -> NDArray[np.uint8]:
    """Read the image at `path`. Transparent pixels become white, because editors store them as black."""
    try:
        with PIL.Image.open(path) as file:
            image = (PIL.ImageOps.exif_transpose(file) or file).convert("RGBA")
    except (OSError, ValueError, SyntaxError, PIL.Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or "not a valid image"
        raise InputError(f"cannot read the camera mask {path}: {reason}") from error
    return np.asarray(PIL.Image.alpha_composite(PIL.Image.new("RGBA", image.size, "white"), image))
