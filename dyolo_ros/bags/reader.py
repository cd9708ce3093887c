"""Reading a bag of any format in constant memory, up to the first corrupt record of each file."""

import heapq
import struct
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import apsw
from rosbags.rosbag1 import ReaderError

from dyolo_ros.bags.storage.compression import (
    ZSTD_ERRORS,
    ZSTD_MAGIC,
    decompress_file,
    decompress_message,
    is_zstd_file,
)
from dyolo_ros.bags.storage.file_discovery import detect_storage_format, find_storage_files
from dyolo_ros.bags.storage.records import BagMessage, ChecksumError, CorruptBagError, Topic
from dyolo_ros.errors import InputError
from dyolo_ros.files import add_path_to_os_errors

CORRUPTION_ERRORS: tuple[type[Exception], ...] = (
    CorruptBagError,
    ReaderError,
    apsw.Error,
    *ZSTD_ERRORS,
    struct.error,
    UnicodeError,
    EOFError,
)
_SORT_WINDOW_BYTES = 16 << 20
_SORT_WINDOW_MESSAGE_COUNT = 4096


class BagReader:
    """Reads a bag directory or a single storage file, which may be split or compressed.

    Call `close`, or use the reader as a context manager.

    Attributes:
        storage: The module that reads the bag's storage format.
        message_counts: The number of messages on each topic.
        corruption_warnings: One warning for each file in which a read has detected corruption.
        has_checksum_errors: Whether a read has found data that contradicts its checksum.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.storage, files = find_storage_files(path)
        self.corruption_warnings: dict[Path, str] = {}
        self.has_checksum_errors = False
        self._temporary_directory = TemporaryDirectory(prefix="dyolo-")
        self._last_decompressed_file: Path | None = None
        self._message_counts_by_file = {file: self._count_messages(file) for file in files}
        self.message_counts: Counter[Topic] = sum(self._message_counts_by_file.values(), Counter())
        if not self.message_counts:
            self.close()
            raise InputError(
                next(iter(self.corruption_warnings.values()), f"{path}: the bag has no messages")
            )

    def get_message_count(self, topic_name: str) -> int:
        return sum(
            message_count for topic, message_count in self.message_counts.items() if topic.name == topic_name
        )

    def get_topic_names(self, *message_types: str) -> list[str]:
        """Return the sorted names of the topics that have one of `message_types`."""
        return sorted({topic.name for topic in self.message_counts if topic.type in message_types})

    def read_messages(self, topic_names: Collection[str] | None = None) -> Iterator[BagMessage]:
        """Yield the messages on `topic_names`, or on all topics if it is None, ordered by log time."""
        return _sort_by_log_time(self._read_in_storage_order(topic_names))

    def read_first_messages(self, topic_name: str, message_count: int) -> Iterator[BagMessage]:
        """Yield the first `message_count` messages on `topic_name` in storage order, with no read-ahead."""
        available_count = self.get_message_count(topic_name)
        return islice(self._read_in_storage_order({topic_name}), min(message_count, available_count))

    def close(self) -> None:
        self._temporary_directory.cleanup()

    def __enter__(self) -> "BagReader":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _read_in_storage_order(self, topic_names: Collection[str] | None) -> Iterator[BagMessage]:
        for file, topics in self._message_counts_by_file.items():
            if any(topic_names is None or topic.name in topic_names for topic in topics):
                yield from self._read_file(file, topic_names)

    def _count_messages(self, file: Path) -> Counter[Topic]:
        """Count the messages in `file` from its index, or by a full scan if the index is unusable."""
        if detect_storage_format(file) is None:
            self.corruption_warnings[file] = f"{file} is empty or corrupt"
            return Counter()
        uncompressed_file = self._ensure_uncompressed(file)
        with suppress(*CORRUPTION_ERRORS), add_path_to_os_errors(file):
            if message_counts := self.storage.read_message_counts(uncompressed_file):
                return +message_counts
        return Counter(message.topic for message in self._read_file(file, None))

    def _read_file(self, file: Path, topic_names: Collection[str] | None) -> Iterator[BagMessage]:
        first_time_ns = last_time_ns = None
        uncompressed_file = self._ensure_uncompressed(file)
        try:
            with add_path_to_os_errors(file):
                for message in self.storage.read_messages(uncompressed_file, topic_names):
                    # No CDR encapsulation header equals the zstd magic bytes.
                    if message.topic.encoding == "cdr" and message.data[:4] == ZSTD_MAGIC:
                        message = message._replace(data=decompress_message(message.data))
                    last_time_ns = message.log_time_ns
                    if first_time_ns is None:
                        first_time_ns = last_time_ns
                    yield message
        except ChecksumError as error:
            self.has_checksum_errors = True
            self.corruption_warnings[file] = f"{file} is corrupt: {error}"
        except CORRUPTION_ERRORS as error:
            location = "before its first message"
            if first_time_ns is not None and last_time_ns is not None:
                duration = (last_time_ns - first_time_ns) / 1e9
                location = f"after the message at {last_time_ns / 1e9:.3f} s, {duration:.1f} s from its start"
            reason = str(error).rstrip(".")
            self.corruption_warnings.setdefault(file, f"{file} is truncated or corrupt {location} ({reason})")

    def _ensure_uncompressed(self, file: Path) -> Path:
        """Return `file`, or a decompressed temporary copy if it is compressed. Only one copy is kept."""
        if not is_zstd_file(file):
            return file
        copy_path = Path(self._temporary_directory.name, "decompressed")
        if self._last_decompressed_file != file:
            copy_path.unlink(missing_ok=True)
            decompress_file(file, copy_path)
            self._last_decompressed_file = file
        return copy_path


def _sort_by_log_time(messages: Iterable[BagMessage]) -> Iterator[BagMessage]:
    """Sort `messages` within a bounded window, since a recorder's threads write slightly out of order."""
    heap: list[tuple[int, int, BagMessage]] = []
    buffered_bytes = 0
    for index, message in enumerate(messages):
        heapq.heappush(heap, (message.log_time_ns, index, message))
        buffered_bytes += len(message.data)
        while buffered_bytes > _SORT_WINDOW_BYTES or len(heap) > _SORT_WINDOW_MESSAGE_COUNT:
            buffered_bytes -= len(heap[0][2].data)
            yield heapq.heappop(heap)[2]
    while heap:
        yield heapq.heappop(heap)[2]
