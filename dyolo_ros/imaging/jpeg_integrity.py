"""Detection of JPEG data that was lost before the end marker. libjpeg only warns, and fills in grey."""

import io
import re
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

_SCAN_END_PATTERN = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")  # any marker except a restart marker
_FILL_LEVEL = 128  # of every block for which the decoder has no data
_RESTART_INTERVAL_SEGMENT = b"\xff\xdd\x00\x04"
_FIRST_RESTART_MARKER, _RESTART_MARKER_COUNT = 0xD0, 8
# Arbitrary scan data, before each restart marker that the decoder might expect.
_PROBE_DATA = b"".join(
    bytes(range(100, 250)) + bytes([0xFF, _FIRST_RESTART_MARKER + index % _RESTART_MARKER_COUNT])
    for index in range(_RESTART_MARKER_COUNT + 1)
)


def has_lost_restart_interval(data: bytes, scan_offset: int) -> bool:
    """Return whether the restart markers of the scan at `scan_offset` in `data` are out of sequence."""
    if data.find(_RESTART_INTERVAL_SEGMENT, 0, scan_offset) < 0:
        return False
    scan = np.frombuffer(data, np.uint8)[scan_offset:]
    codes = scan[np.flatnonzero(scan[:-1] == 0xFF) + 1]
    indices = codes[(codes != 0) & (codes != 0xFF)] - np.uint8(_FIRST_RESTART_MARKER)
    indices = indices[np.logical_and.accumulate(indices < _RESTART_MARKER_COUNT)]  # others end the scan
    return bool((indices != np.arange(len(indices)) % _RESTART_MARKER_COUNT).any())


def has_unfilled_blocks(data: bytes | memoryview, image: NDArray[Any]) -> bool:
    """Return whether the scan in `data` ended before the last block of its decoded `image`.

    After a loss anywhere in the scan, the last block is grey. The EXIF orientation can move it to any
    corner. Real content can also be grey, so the test then appends data: a complete scan ignores it.
    """
    corners = image[:: max(1, image.shape[0] - 1), :: max(1, image.shape[1] - 1)]
    if not (corners == _FILL_LEVEL).all(axis=2).any():
        return False
    file = io.BytesIO(data)
    PIL.Image.open(file, formats=["JPEG"])  # reads up to the first scan
    scan_end = _SCAN_END_PATTERN.search(data := file.getvalue(), file.tell())
    offset = scan_end.start() if scan_end else len(data)
    try:
        return _decode_thumbnail(data) != _decode_thumbnail(data[:offset] + _PROBE_DATA + data[offset:])
    except OSError:
        return True


def _decode_thumbnail(data: bytes) -> bytes:
    """Decode with Pillow, because OpenCV prints libjpeg's warnings."""
    with PIL.Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
        image.draft(None, (1, 1))
        return image.tobytes()
