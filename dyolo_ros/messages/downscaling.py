"""Downscaling of Bayer and YUV images before conversion to BGR. All heights and widths must be even."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dyolo_ros.imaging.image import Image, ImageSize, resize_image

Uint8Array = NDArray[np.uint8]


def downscale_bayer_mosaic(mosaic: Uint8Array, pattern: str, size: ImageSize) -> Image:
    """Convert `mosaic` to a BGR image of `size`, treating each 2x2 cell as one pixel.

    `pattern` lists the colours of a cell in row-major order, such as "rggb".
    """
    pixel_pairs = mosaic.reshape(len(mosaic), -1, 2)
    planes = [plane for row in (0, 1) for plane in cv2.split(resize_image(pixel_pairs[row::2], size))]
    green = cv2.addWeighted(planes[pattern.index("g")], 0.5, planes[pattern.rindex("g")], 0.5, 0)
    return np.asarray(cv2.merge([planes[pattern.index("b")], green, planes[pattern.index("r")]]))


def downscale_yuv422(pixels: Uint8Array, chroma_channel: int, size: ImageSize) -> Uint8Array:
    """Resize packed YUV 4:2:2 `pixels`, of shape (height, width, 2), to `size`.

    `chroma_channel` is the index of the channel in which U and V are interleaved.
    """
    downscaled_pixels = resize_image(pixels, size)
    macropixels = resize_image(pixels.reshape(len(pixels), -1, 4), ImageSize(size.height, size.width // 2))
    downscaled_pixels[..., chroma_channel] = macropixels.reshape(downscaled_pixels.shape)[..., chroma_channel]
    return downscaled_pixels


def downscale_semi_planar_yuv(
    luma: Uint8Array, chroma: Uint8Array, size: ImageSize
) -> tuple[Uint8Array, Uint8Array]:
    """Resize the Y plane `luma` to `size`, and the interleaved UV plane `chroma` to half of `size`."""
    chroma_size = ImageSize(size.height // 2, size.width // 2)
    downscaled_chroma = resize_image(chroma.reshape(len(chroma), -1, 2), chroma_size)
    return resize_image(luma, size), downscaled_chroma.reshape(chroma_size.height, -1)
