"""The benchmarks' input frames: the street clip with synthetic fog, serialized in advance."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from itertools import islice

import cv2
import numpy as np

from demo.clip import add_demo_fog, get_street_clip_path
from dyolo_ros.imaging.image import Image, ImageSize, resize_image
from dyolo_ros.imaging.media_files import VideoReader
from dyolo_ros.messages.cdr import CdrWriter
from dyolo_ros.messages.deserialization import Header, Time

FULL_HD_SIZE = ImageSize(height=1080, width=1920)
FRAME_SIZES = (
    ImageSize(height=480, width=640),
    ImageSize(height=720, width=1280),
    FULL_HD_SIZE,
    ImageSize(height=2160, width=3840),
)
_FIRST_FRAME_INDEX = 140  # the 40 frames from this index contain traffic and no scene cut
_STAMP_END_OFFSET = 12  # in bytes, in a serialized message that starts with a header


class Encoding(str, Enum):
    """The image encodings that the benchmarks can publish."""

    BGR8 = "bgr8"
    RGB8 = "rgb8"
    BAYER_RGGB8 = "bayer_rggb8"
    YUV422 = "yuv422"
    JPEG = "jpeg"


@dataclass(frozen=True)
class SerializedFrames:
    """A cyclic sequence of serialized Image messages, or of CompressedImage messages if `is_compressed`."""

    messages: list[bytes]
    is_compressed: bool
    size: ImageSize

    def get_stamped_message(self, index: int, stamp: Time) -> bytes:
        """Return the message at `index` modulo the length, with `stamp`. The pixels are copied once."""
        trailing_data = memoryview(self.messages[index % len(self.messages)])[_STAMP_END_OFFSET:]
        writer = CdrWriter().write_numbers("i", stamp.sec).write_numbers("I", stamp.nanosec)
        return writer.to_bytes(trailing_data)


def load_street_frames(size: ImageSize, frame_count: int) -> list[Image]:
    """Return `frame_count` consecutive frames of the street clip, with fog added and resized to `size`."""
    frames = islice(VideoReader(get_street_clip_path()), _FIRST_FRAME_INDEX, _FIRST_FRAME_INDEX + frame_count)
    return [resize_image(add_demo_fog(frame), size) for frame in frames]


def serialize_frames(frames: Sequence[Image], encoding: Encoding) -> SerializedFrames:
    """Serialize the BGR `frames` in `encoding`. Their width must be even."""
    messages = [_serialize_frame(frame, encoding) for frame in frames]
    return SerializedFrames(
        messages, is_compressed=encoding is Encoding.JPEG, size=ImageSize.from_image(frames[0])
    )


def _serialize_frame(frame: Image, encoding: Encoding) -> bytes:
    """Serialize `frame` as a sensor_msgs/Image, or as a CompressedImage if `encoding` is JPEG."""
    writer = CdrWriter().write_header(Header(Time(0, 0), "camera"))
    data = _encode_frame(frame, encoding).tobytes()
    if encoding is Encoding.JPEG:
        writer.write_string("bgr8; jpeg compressed bgr8")
    else:
        height, width = frame.shape[:2]
        writer.write_numbers("I", height, width).write_string(encoding.value)
        writer.write_numbers("B", 0).write_numbers("I", len(data) // height)  # is_bigendian and step
    return writer.write_numbers("I", len(data)).to_bytes(data)


def _encode_frame(frame: Image, encoding: Encoding) -> np.ndarray:
    match encoding:
        case Encoding.BGR8:
            return frame
        case Encoding.RGB8:
            return cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
        case Encoding.BAYER_RGGB8:
            mosaic = frame[..., 1].copy()
            mosaic[::2, ::2], mosaic[1::2, 1::2] = frame[::2, ::2, 2], frame[1::2, 1::2, 0]
            return mosaic
        case Encoding.YUV422:
            return cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_UYVY)
        case Encoding.JPEG:
            return cv2.imencode(".jpg", frame)[1]
