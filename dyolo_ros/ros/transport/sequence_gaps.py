"""Counting of lost messages from their sequence numbers."""

from collections.abc import Mapping
from typing import Any

_MAX_PUBLISHER_COUNT = 16


class SequenceGapCounter:
    """Finds the gaps in the sequence numbers that one subscription receives from each publisher."""

    def __init__(self) -> None:
        self._last_numbers: dict[bytes, int] = {}  # by publisher GID, least recently received first

    def count_skipped_messages(self, message_info: Mapping[str, Any]) -> int:
        """Record rclpy's `message_info`, and return the size of the gap before it, or 0 if unknown."""
        publisher_gid, sequence_number = (
            message_info["publisher_gid"],
            message_info["publication_sequence_number"],
        )
        if publisher_gid is None or sequence_number is None:
            return 0
        gid = bytes(publisher_gid["data"])
        last_number = self._last_numbers.pop(gid, sequence_number)
        self._last_numbers[gid] = sequence_number
        if len(self._last_numbers) > _MAX_PUBLISHER_COUNT:
            del self._last_numbers[next(iter(self._last_numbers))]
        return max(0, int(sequence_number - last_number - 1))
