"""Zero-copy deserialization of Image, CompressedImage and CompressedVideo messages."""

from typing import NamedTuple

from dyolo_ros.messages.cdr import CdrReader, Ros1Reader

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
COMPRESSED_VIDEO = "foxglove_msgs/msg/CompressedVideo"
CAMERA_MESSAGE_TYPES = (IMAGE, COMPRESSED_IMAGE, COMPRESSED_VIDEO)


class Time(NamedTuple):
    sec: int
    nanosec: int


class Header(NamedTuple):
    stamp: Time
    frame_id: str


class RawImage(NamedTuple):
    header: Header
    height: int
    width: int
    encoding: str
    is_bigendian: int
    step: int
    data: memoryview


class CompressedImage(NamedTuple):
    header: Header
    format: str
    data: memoryview


def deserialize_image(
    serialized: bytes | memoryview, *, compressed: bool, ros1: bool = False
) -> RawImage | CompressedImage:
    """Deserialize an image message. The result's `data` is a view of `serialized`.

    Args:
        serialized: The serialized message.
        compressed: Whether the message type is CompressedImage instead of Image.
        ros1: Whether the serialization format is that of ROS 1 instead of CDR.

    Raises:
        FrameError: `serialized` is truncated.
    """
    reader = (Ros1Reader if ros1 else CdrReader)(serialized)
    header = _read_header(reader)
    if compressed:
        return CompressedImage(header, reader.read_string(), reader.read_bytes())
    height, width, encoding = reader.read_integer("I"), reader.read_integer("I"), reader.read_string()
    is_bigendian, step = reader.read_integer("B"), reader.read_integer("I")
    return RawImage(header, height, width, encoding, is_bigendian, step, reader.read_bytes())


def deserialize_camera_message(
    serialized: bytes | memoryview, type_name: str, *, ros1: bool = False
) -> RawImage | CompressedImage:
    """Deserialize any of `CAMERA_MESSAGE_TYPES` without a copy. Video gives a CompressedImage."""
    if type_name != COMPRESSED_VIDEO:
        return deserialize_image(serialized, compressed=type_name == COMPRESSED_IMAGE, ros1=ros1)
    reader = Ros1Reader(bytes(4) + serialized) if ros1 else CdrReader(serialized)  # it has no sequence number
    header, data = _read_header(reader), reader.read_bytes()
    return CompressedImage(header, reader.read_string(), data)


def _read_header(reader: CdrReader) -> Header:
    return Header(Time(reader.read_integer("i"), reader.read_integer("I")), reader.read_string())
