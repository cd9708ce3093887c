"""CDR, the serialization format of ROS 2.

Each number is aligned to its size. Offsets are relative to the end of the 4-byte encapsulation header.
"""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.errors import FrameError

_LITTLE_ENDIAN_ENCAPSULATION = b"\0\1\0\0"


class CdrWriter:
    """A little-endian message serializer. Each `write_*` method appends to `body` and returns the writer."""

    def __init__(self) -> None:
        self.body = bytearray()

    def write_numbers(self, type_code: str, *values: float) -> "CdrWriter":
        """Append `values`, each in the format of the `struct` character `type_code`."""
        data = struct.pack(f"<{len(values)}{type_code}", *values)
        return self.write_bytes(data, struct.calcsize(type_code))

    def write_bytes(self, data: bytes | bytearray, alignment: int) -> "CdrWriter":
        """Append `data`, with no length prefix, at the next multiple of `alignment` bytes."""
        if padding_length := -len(self.body) % alignment:
            self.body += bytes(padding_length)
        self.body += data
        return self

    def write_string(self, text: str) -> "CdrWriter":
        encoded_text = text.encode() + b"\0"
        return self.write_bytes(struct.pack("<I", len(encoded_text)) + encoded_text, 4)

    def write_header(self, header: Any) -> "CdrWriter":
        """Append `header`, any object with the fields of std_msgs/Header."""
        self.write_numbers("i", header.stamp.sec).write_numbers("I", header.stamp.nanosec)
        return self.write_string(header.frame_id)

    def to_bytes(self, trailing_data: bytes | memoryview = b"") -> bytes:
        """Return the serialized message. `trailing_data` is appended with a single copy, for large arrays."""
        return b"".join((_LITTLE_ENDIAN_ENCAPSULATION, self.body, trailing_data))


class CdrReader:
    """A sequential field reader for either byte order. Reading past the end raises `FrameError`."""

    _HAS_ALIGNMENT_PADDING = True

    def __init__(self, serialized: bytes | memoryview) -> None:
        self._body, self._offset = memoryview(serialized)[len(_LITTLE_ENDIAN_ENCAPSULATION) :], 0
        self._byte_order = ">" if serialized[1:2] == b"\0" else "<"

    def read_integer(self, type_code: str) -> int:
        """Read an integer in the format of the `struct` character `type_code`."""
        byte_count = struct.calcsize(type_code)
        self._skip_padding(byte_count)
        return int(struct.unpack(self._byte_order + type_code, self._consume_bytes(byte_count))[0])

    def read_float64_array(self, element_count: int) -> NDArray[np.float64]:
        """Read `element_count` consecutive float64 fields, as a view of the message."""
        self._skip_padding(8)
        return np.frombuffer(self._consume_bytes(8 * element_count), f"{self._byte_order}f8")

    def read_bytes(self) -> memoryview:
        """Read a length-prefixed byte sequence, as a view of the message."""
        return self._consume_bytes(self.read_integer("I"))

    def read_string(self) -> str:
        return str(self.read_bytes()[:-1], "utf-8", "replace")

    def _skip_padding(self, alignment: int) -> None:
        self._offset += -self._offset % alignment if self._HAS_ALIGNMENT_PADDING else 0

    def _consume_bytes(self, byte_count: int) -> memoryview:
        start_offset, self._offset = self._offset, self._offset + byte_count
        if self._offset > len(self._body):
            raise FrameError("the message is truncated")
        return self._body[start_offset : self._offset]


class Ros1Reader(CdrReader):
    """A reader for stamped ROS 1 messages, whose sequence number replaces the encapsulation header."""

    _HAS_ALIGNMENT_PADDING = False

    def __init__(self, serialized: bytes | memoryview) -> None:
        super().__init__(serialized)
        self._byte_order = "<"

    def read_string(self) -> str:
        return str(self.read_bytes(), "utf-8", "replace")
