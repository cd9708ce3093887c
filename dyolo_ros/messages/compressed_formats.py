"""The `format` field of a CompressedImage or a CompressedVideo."""

import re

from dyolo_ros.errors import FrameError
from dyolo_ros.imaging.video.bitstream import VideoCodec

_MAX_FORMAT_LENGTH = 200
_PATTERNS_BY_VIDEO_CODEC = {
    VideoCodec.H264: re.compile(r"[hx]\.?264|\bavc", re.IGNORECASE),
    VideoCodec.H265: re.compile(r"[hx]\.?265|hevc", re.IGNORECASE),
}
_UNSUPPORTED_CODEC_PATTERN = re.compile(r"compresseddepth|\b(vp[89]|av1)\b")


def find_video_codec(format_field: str) -> VideoCodec | None:
    """Return the video codec that `format_field` names, or None for any other format."""
    patterns = _PATTERNS_BY_VIDEO_CODEC.items()
    return next((codec for codec, pattern in patterns if pattern.search(format_field)), None)


def get_stored_encoding(format_field: str) -> str:
    """Return the encoding of the pixels that were passed to the image encoder, or "" if it is not stated.

    compressed_image_transport writes "ORIGINAL; CODEC compressed STORED", without STORED if the pixels
    were not converted.

    Raises:
        FrameError: `format_field` names a depth or video codec that is not supported.
    """
    text = format_field[:_MAX_FORMAT_LENGTH].lower()
    if match := _UNSUPPORTED_CODEC_PATTERN.search(text):
        raise FrameError(f"unsupported format {match[0]!r}: expected JPEG, PNG, TIFF, H.264 or H.265")
    original_encoding, separator, codec_description = text.partition(";")
    stored_encoding = codec_description.partition("compressed")[2].strip()
    return stored_encoding or (original_encoding.strip() if separator else "")
