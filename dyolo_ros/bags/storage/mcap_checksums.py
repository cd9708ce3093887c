"""Verification of an MCAP file's CRC-32 fields. A stored value of 0 means that there is no checksum."""

import zlib
from typing import IO

_BLOCK_BYTES = 1 << 17


def is_crc_mismatch(file: IO[bytes], start_offset: int, end_offset: int, expected_crc: int) -> bool:
    """Return whether the bytes from `start_offset` to `end_offset` contradict `expected_crc`.

    A range that is truncated cannot be verified, and returns False. The offset of `file` is preserved.
    """
    if not expected_crc:
        return False
    original_offset, crc = file.tell(), 0
    remaining_bytes = end_offset - file.seek(start_offset)
    while remaining_bytes > 0 and (block := file.read(min(remaining_bytes, _BLOCK_BYTES))):
        crc = zlib.crc32(block, crc)
        remaining_bytes -= len(block)
    file.seek(original_offset)
    return not remaining_bytes and crc != expected_crc
