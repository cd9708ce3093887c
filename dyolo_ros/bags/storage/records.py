"""The types and the record-reading functions that the three storage formats share."""

import io
import mmap
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from dyolo_ros.errors import InputError

MAX_RECORD_BYTES = 1 << 30
_READ_BLOCK_BYTES = 1 << 26  # bounds the allocation for a corrupt size field
_MIN_MMAP_BYTES = 1 << 19
_MADV_POPULATE_READ = 22  # requires Linux 5.14


class Topic(NamedTuple):
    name: str
    type: str  # in ROS 2 notation: sensor_msgs/msg/Image
    encoding: str  # the serialization format: cdr, ros1 or another
    definition: str = ""  # empty if the bag stores no message definition
    type_hash: str = ""  # RIHS01 in ROS 2, MD5 in ROS 1
    qos: str = ""  # rosbag2's YAML, or "latching" in ROS 1


class BagMessage(NamedTuple):
    topic: Topic
    log_time_ns: int  # the time of recording
    data: bytes | memoryview


class CorruptBagError(InputError):
    """A storage file cannot be read beyond the current offset."""


class ChecksumError(CorruptBagError):
    """A storage file has data that contradicts its checksum. Raised after the file's last message."""


class StorageFormat(Protocol):
    """A module that reads one format. A corrupt file raises one of `reader.CORRUPTION_ERRORS`."""

    SUFFIX: str
    MAGIC: bytes

    def read_message_counts(self, path: Path) -> Counter[Topic] | None:
        """Return the message count of each topic from the file's index, or None without a complete index."""

    def read_messages(self, path: Path, topic_names: Collection[str] | None) -> Iterator[BagMessage]:
        """Yield the messages on `topic_names`, or on all topics if it is None, in storage order."""


Decompressor = Callable[[IO[bytes]], IO[bytes]]


def validate_record_size(size: int) -> None:
    """Raise `CorruptBagError` unless `size` is between 0 and `MAX_RECORD_BYTES`."""
    if not 0 <= size <= MAX_RECORD_BYTES:
        raise CorruptBagError(f"expected a record size within the limit of 1 GiB, got {size} bytes")


def read_available_bytes(file: IO[bytes], size: int) -> bytes:
    """Read up to `size` bytes, with an allocation that the remaining content of `file` bounds."""
    validate_record_size(size)
    if size <= _READ_BLOCK_BYTES:
        return file.read(size)
    blocks = []
    while size and (block := file.read(min(size, _READ_BLOCK_BYTES))):
        blocks.append(block)
        size -= len(block)
    return b"".join(blocks)


def read_exact_bytes(file: IO[bytes], size: int) -> bytes:
    """Read exactly `size` bytes from `file`, or raise `CorruptBagError`."""
    data = read_available_bytes(file, size)
    if len(data) < size:
        raise CorruptBagError(f"unexpected end of file: expected {size} bytes, got {len(data)}")
    return data


def read_payload(file: IO[bytes], size: int) -> bytes | memoryview:
    """Read `size` bytes, memory-mapping a large uncompressed payload because a copy would slow inference.

    If any page cannot be populated, the payload is read instead, so that a bad sector raises an exception
    here and not SIGBUS later.
    """
    if (
        isinstance(file, io.BufferedReader)
        and _MIN_MMAP_BYTES <= size <= MAX_RECORD_BYTES
        and _supports_populate_read()
    ):
        page_offset = file.tell() % mmap.ALLOCATIONGRANULARITY
        with suppress(OSError, ValueError):
            flags = mmap.MAP_SHARED | mmap.MAP_POPULATE  # blocks on disk I/O with the GIL released
            mapping = mmap.mmap(
                file.fileno(), page_offset + size, flags, mmap.PROT_READ, offset=file.tell() - page_offset
            )
            mapping.madvise(_MADV_POPULATE_READ)
            file.seek(size, io.SEEK_CUR)
            return memoryview(mapping)[page_offset:]
    return read_exact_bytes(file, size)


def read_compressed_chunk(file: IO[bytes], compressed_size: int) -> IO[bytes]:
    """Buffer up to `compressed_size` bytes. A truncated chunk is accepted, to recover its first messages."""
    return io.BytesIO(read_available_bytes(file, compressed_size))


@contextmanager
def convert_decompression_errors() -> Iterator[None]:
    """Convert lz4's `RuntimeError` and bz2's `OSError` to `CorruptBagError`. An I/O error has an errno."""
    try:
        yield
    except (RuntimeError, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise
        raise CorruptBagError(f"cannot decompress a chunk: {error}") from error


def get_decompressor(decompressors: dict[str, Decompressor], compression: str) -> Decompressor:
    """Return the entry of `decompressors` for a chunk's `compression` field, or raise `CorruptBagError`."""
    if compression not in decompressors:
        raise CorruptBagError(
            f"expected the chunk compression {' or '.join(decompressors)}, got {compression[:20]!r}"
        )
    return decompressors[compression]


@cache
def _supports_populate_read() -> bool:
    try:
        mmap.mmap(-1, 1).madvise(_MADV_POPULATE_READ)
    except OSError:
        return False
    return True
