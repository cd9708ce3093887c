"""Conversion of Image and CompressedImage messages, or any object with their fields, to BGR."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from dyolo_ros.errors import FrameError
from dyolo_ros.imaging.image import (
    Image,
    ImageSize,
    convert_uint16_to_uint8,
    validate_image_size,
    view_as_bgr,
)
from dyolo_ros.imaging.image_decoder import DecodedImage, decode_image_bytes
from dyolo_ros.imaging.letterbox import TargetSize, compute_fitted_size
from dyolo_ros.imaging.video.decoder import convert_video_frame
from dyolo_ros.messages.compressed_formats import get_stored_encoding
from dyolo_ros.messages.downscaling import downscale_bayer_mosaic, downscale_semi_planar_yuv, downscale_yuv422
from dyolo_ros.messages.image_layout import (
    describe_message,
    validate_surplus_bytes,
    view_packed_rows,
    view_rows,
)
from dyolo_ros.messages.video import VideoFrame

# ROS names a pattern by the top-left 2x2 cell, OpenCV by the second and third pixels of the second row.
_BAYER_CONVERSION_CODES = {
    "bayer_rggb": cv2.COLOR_BayerBG2BGR,
    "bayer_bggr": cv2.COLOR_BayerRG2BGR,
    "bayer_gbrg": cv2.COLOR_BayerGR2BGR,
    "bayer_grbg": cv2.COLOR_BayerGB2BGR,
}
# The keys are encoding names with a placeholder for the bit depth.
_CHANNEL_COUNTS_BY_ENCODING = {
    **dict.fromkeys(("mono{}", "{}uc1", *(f"{pattern}{{}}" for pattern in _BAYER_CONVERSION_CODES)), 1),
    **dict.fromkeys(("bgr{}", "rgb{}", "{}uc3"), 3),
    **dict.fromkeys(("bgra{}", "rgba{}", "{}uc4"), 4),
}


def convert_message_to_bgr(message: Any) -> Image:
    """Return the full-resolution BGR image in `message`, or raise `FrameError`.

    For bgr8, rgb8 and mono8, the result is a view of `message.data`.
    """
    return decode_image_message(message, None).image


def decode_image_message(message: Any, target_size: TargetSize | None) -> DecodedImage:
    """Convert an Image or CompressedImage message to BGR.

    Args:
        message: Any object with the fields of either message type, or a `VideoFrame`.
        target_size: The network input size. JPEG, Bayer and YUV images may be downscaled to a size that
            needs no upscaling to fit it. None selects full resolution.

    Raises:
        FrameError: The encoding is unsupported, or the size, step or data is invalid.
    """
    if isinstance(message, VideoFrame):
        return convert_video_frame(message.get_frame(), target_size)
    if not hasattr(message, "encoding"):
        return _decode_compressed_image(message, target_size)
    converter = _CONVERTERS.get(message.encoding.lower())
    if converter is None:
        raise FrameError(
            f"unsupported encoding {message.encoding[:40]!r}: expected RGB, BGR, mono, Bayer or YUV"
        )
    source_size = ImageSize(message.height, message.width)
    validate_image_size(source_size)
    try:
        image = converter(message, _select_downscaled_size(source_size, target_size))
    except cv2.error as error:  # OpenCV 4.5 rejects some images of one or two pixels
        raise FrameError(f"cannot convert {describe_message(message)} to BGR") from error
    return DecodedImage(image, source_size, partial(convert_message_to_bgr, message))


def _select_downscaled_size(source_size: ImageSize, target_size: TargetSize | None) -> ImageSize | None:
    """Return the even size to downscale to before conversion, or None to convert at full resolution.

    Downscaling requires a scale below 1/2 and an even `source_size`. Odd sizes are rare.
    """
    if target_size is None or source_size.height % 2 or source_size.width % 2:
        return None
    size = ImageSize(*(length + length % 2 for length in compute_fitted_size(source_size, target_size)))
    return size if 2 * size.width < source_size.width and 2 * size.height < source_size.height else None


def _decode_compressed_image(message: Any, target_size: TargetSize | None) -> DecodedImage:
    """Decode `message.data`. Its content gives the codec, and `message.format` the channel layout."""
    stored_encoding = get_stored_encoding(message.format)
    bayer_code = _BAYER_CONVERSION_CODES.get(stored_encoding[: len("bayer_rggb")])
    decoded_image = decode_image_bytes(message.data, target_size if bayer_code is None else None)
    if bayer_code is not None and np.array_equal(decoded_image.image[..., 0], decoded_image.image[..., 2]):
        return DecodedImage.from_frame(np.asarray(cv2.cvtColor(decoded_image.image[..., 0], bayer_code)))
    if stored_encoding.startswith("rgb"):
        return replace(
            decoded_image,
            image=view_as_bgr(decoded_image.image, rgb=True),
            decode_full_resolution=lambda: view_as_bgr(decoded_image.decode_full_resolution(), rgb=True),
        )
    return decoded_image


def _convert_packed_pixels(
    message: Any, downscaled_size: ImageSize | None, *, base_encoding: str, bit_depth: int, channel_count: int
) -> Image:
    """Convert a mono, Bayer, RGB or BGR image. `base_encoding` is the encoding without its bit depth."""
    rows = view_packed_rows(message, channel_count * bit_depth // 8)
    if bit_depth == 16:  # copy: a padded or unaligned view cannot change its dtype, and this case is rare
        rows = rows.copy().view(">u2" if message.is_bigendian else "<u2").astype(np.uint16, copy=False)
    pixels: NDArray[Any] = rows.reshape(message.height, message.width, channel_count)
    if (bayer_code := _BAYER_CONVERSION_CODES.get(base_encoding)) is not None:
        if downscaled_size and bit_depth == 8:
            return downscale_bayer_mosaic(rows, base_encoding.removeprefix("bayer_"), downscaled_size)
        pixels = np.asarray(cv2.cvtColor(pixels, bayer_code))
    if bit_depth == 16:
        colour_channels = pixels[..., :3]  # an opaque alpha channel would hide the sensor's bit depth
        pixels = convert_uint16_to_uint8(colour_channels).reshape(colour_channels.shape)
    return view_as_bgr(pixels, rgb=base_encoding.startswith("rgb"))


def _convert_yuv422(
    message: Any, downscaled_size: ImageSize | None, *, conversion_code: int, chroma_channel: int
) -> Image:
    """Convert a packed YUV 4:2:2 image, with U and V interleaved in the channel `chroma_channel`."""
    rows = view_packed_rows(message, 2)
    pixels: NDArray[np.uint8] = rows.reshape(message.height, -1, 2)
    if downscaled_size:
        pixels = downscale_yuv422(pixels, chroma_channel, downscaled_size)
    elif message.width % 2:  # the last pixel has no V sample, so reuse that of the previous pixel
        pixels = np.pad(pixels, ((0, 0), (0, 1), (0, 0)), "reflect")
    return np.asarray(cv2.cvtColor(pixels, conversion_code), np.uint8)[:, : message.width]


def _convert_semi_planar_yuv(
    message: Any, downscaled_size: ImageSize | None, *, conversion_code: int, is_yuv444: bool = False
) -> Image:
    """Convert a Y plane followed by an interleaved UV plane, which has half resolution unless `is_yuv444`."""
    height, width, step = message.height, message.width, message.step
    half_height, half_width = -(-height // 2), -(-width // 2)
    if len(message.data) == step * height:  # some drivers include both planes in `step`
        step = len(message.data) // (3 * height if is_yuv444 else height + half_height)
    luma = view_rows(message, height, width, step)
    chroma_offset = height * step
    if is_yuv444:
        chroma = view_rows(message, height, 2 * width, 2 * step, chroma_offset)
    else:
        chroma = view_rows(message, half_height, 2 * half_width, max(step, 2 * half_width), chroma_offset)
    validate_surplus_bytes(message, chroma_offset + len(chroma) * chroma.strides[0])
    if is_yuv444:
        chroma = chroma.reshape(height, width, 2)[::2, ::2].reshape(half_height, -1)
    if downscaled_size:
        luma, chroma = downscale_semi_planar_yuv(luma, chroma, downscaled_size)
    planes = np.vstack([np.pad(luma, ((0, height % 2), (0, width % 2)), "edge"), chroma])
    return np.asarray(cv2.cvtColor(planes, conversion_code), np.uint8)[:height, :width]


_convert_uyvy = partial(_convert_yuv422, conversion_code=cv2.COLOR_YUV2BGR_UYVY, chroma_channel=0)
_convert_yuyv = partial(_convert_yuv422, conversion_code=cv2.COLOR_YUV2BGR_YUY2, chroma_channel=1)
_CONVERTERS: dict[str, Callable[[Any, ImageSize | None], Image]] = {
    **{
        template.format(bit_depth): partial(
            _convert_packed_pixels,
            base_encoding=template.format(""),
            bit_depth=bit_depth,
            channel_count=channel_count,
        )
        for template, channel_count in _CHANNEL_COUNTS_BY_ENCODING.items()
        for bit_depth in (8, 16)
    },
    **dict.fromkeys(("yuv422", "uyvy"), _convert_uyvy),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), _convert_yuyv),
    "nv12": partial(_convert_semi_planar_yuv, conversion_code=cv2.COLOR_YUV2BGR_NV12),
    "nv21": partial(_convert_semi_planar_yuv, conversion_code=cv2.COLOR_YUV2BGR_NV21),
    "nv24": partial(_convert_semi_planar_yuv, conversion_code=cv2.COLOR_YUV2BGR_NV12, is_yuv444=True),
}
