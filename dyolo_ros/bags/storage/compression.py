"""Zstandard decompression of files and messages, with the binding that `rosbags` uses."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import IO

from dyolo_ros.bags.storage.records import MAX_RECORD_BYTES, CorruptBagError, validate_record_size

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
ZSTD_ERRORS = (zstd.ZstdError, EOFError)  # for corrupt and for truncated data


def is_zstd_file(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(ZSTD_MAGIC)) == ZSTD_MAGIC


def open_zstd_stream(source: Path | IO[bytes]) -> IO[bytes]:
    return zstd.open(source)  # type: ignore[return-value]


def decompress_file(source_path: Path, output_path: Path) -> None:
    """Decompress `source_path` up to its first error, which is reported later as a truncated output file."""
    with zstd.open(source_path) as source, output_path.open("wb") as output, suppress(*ZSTD_ERRORS):
        while block := source.read1():  # read() would discard the bytes that precede an error
            output.write(block)


def decompress_message(data: bytes | memoryview) -> bytes:
    """Decompress the zstd frame in `data` to at most `MAX_RECORD_BYTES`."""
    validate_record_size(zstd.get_frame_info(data).decompressed_size or 0)
    decompressor = zstd.ZstdDecompressor()
    decompressed = decompressor.decompress(data, MAX_RECORD_BYTES)
    if not decompressor.eof:
        raise CorruptBagError("a compressed message is truncated or above the limit of 1 GiB")
    return decompressed
