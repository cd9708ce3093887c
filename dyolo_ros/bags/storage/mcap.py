"""Sequential reader for MCAP files, as specified at https://mcap.dev/spec."""

import io
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO

import lz4.frame
from rosbags.typesys.msg import normalize_msgtype

from dyolo_ros.bags.storage.compression import ZSTD_ERRORS, open_zstd_stream
from dyolo_ros.bags.storage.mcap_checksums import is_crc_mismatch
from dyolo_ros.bags.storage.records import (
    BagMessage,
    ChecksumError,
    CorruptBagError,
    Decompressor,
    Topic,
    convert_decompression_errors,
    get_decompressor,
    read_compressed_chunk,
    read_exact_bytes,
    read_payload,
    validate_record_size,
)

SUFFIX = ".mcap"
MAGIC = b"\x89MCAP0\r\n"

_FOOTER, _SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _STATISTICS, _DATA_END = 2, 3, 4, 5, 6, 11, 15  # opcodes
_RECORD_HEADER = struct.Struct("<BQ")  # opcode and length
_MESSAGE_HEADER = struct.Struct("<H4xQ8x")  # channel_id and log_time
_CHUNK_HEADER = struct.Struct("<Q8xQI")  # message_start_time, uncompressed_size and uncompressed_crc
_STATISTICS_HEADER = struct.Struct("<Q34x")  # message_count
_FILE_TRAILER = struct.Struct("<9xQ8xI8s")  # the footer's summary_start and summary_crc, and MAGIC
_MAX_SKIPPED_RECORD_BYTES = 1 << 40
_PARSE_ERRORS = (CorruptBagError, struct.error, *ZSTD_ERRORS)
_DECOMPRESSORS: dict[str, Decompressor] = {"zstd": open_zstd_stream, "lz4": lz4.frame.open}


def read_message_counts(path: Path) -> Counter[Topic] | None:
    with path.open("rb") as file:
        parser = _read_summary(file)
    message_counts: Counter[Topic] = Counter()
    for channel_id, topic in parser.topics_by_channel.items():
        message_counts[topic] += parser.message_counts_by_channel.get(channel_id, 0)
    # Every record of the summary section is optional, so the counts may be incomplete.
    return message_counts if message_counts.total() == parser.total_message_count else None


def read_messages(path: Path, topic_names: Collection[str] | None) -> Iterator[BagMessage]:
    parser = _RecordParser(topic_names)
    with path.open("rb") as file:
        with suppress(*_PARSE_ERRORS):  # a skipped chunk may hold the first definition of a channel
            summary = _read_summary(file)
            parser.schemas, parser.topics_by_channel = summary.schemas, summary.topics_by_channel
        file.seek(len(MAGIC))
        try:
            yield from parser.parse_records(file)
        except _PARSE_ERRORS as error:
            if not parser.checksum_errors:
                raise
            raise ChecksumError(f"{parser.checksum_errors[0]}; reading stopped later: {error}") from error
    if errors := parser.checksum_errors:
        raise ChecksumError(errors[0] + (f" (the first of {len(errors)} errors)" if errors[1:] else ""))


def _read_summary(file: IO[bytes]) -> "_RecordParser":
    """Return a parser with the records of the summary section, or with none if that is missing or corrupt."""
    parser, file_size = _RecordParser(topic_names=()), file.seek(0, io.SEEK_END)
    file.seek(max(0, file_size - _FILE_TRAILER.size))
    offset, crc, magic = _FILE_TRAILER.unpack(read_exact_bytes(file, _FILE_TRAILER.size))
    crc_offset = file_size - len(MAGIC) - 4
    if (
        magic == MAGIC
        and len(MAGIC) < offset < file_size
        and not is_crc_mismatch(file, offset, crc_offset, crc)
    ):
        file.seek(offset)
        list(parser.parse_records(file))
    return parser


class _RecordParser:
    def __init__(self, topic_names: Collection[str] | None) -> None:
        self._topic_names = topic_names
        self.schemas = {0: ("", "")}  # message type and definition by id; 0 means no schema
        self.topics_by_channel: dict[int, Topic] = {}
        self.message_counts_by_channel: dict[int, int] = {}
        self.total_message_count: int | None = None
        self.checksum_errors: list[str] = []
        self._has_chunk_crcs = False

    def parse_records(self, file: IO[bytes], end_offset: int | None = None) -> Iterator[BagMessage]:
        """Yield the messages up to the end of the section, or up to `end_offset` in a decompressed chunk."""
        while end_offset is None or file.tell() < end_offset:
            opcode, length = _RECORD_HEADER.unpack(read_exact_bytes(file, _RECORD_HEADER.size))
            if opcode == _DATA_END and end_offset is None and not self._has_chunk_crcs:
                data_size = file.tell() - _RECORD_HEADER.size
                if is_crc_mismatch(file, 0, data_size, _read_uint(file, 4)):
                    self.checksum_errors.append("the data section fails its CRC, so any message may be wrong")
            if opcode in (_DATA_END, _FOOTER):
                return
            if opcode == _MESSAGE:
                channel_id, log_time_ns = _MESSAGE_HEADER.unpack(read_exact_bytes(file, _MESSAGE_HEADER.size))
                topic, payload_size = self.topics_by_channel.get(channel_id), length - _MESSAGE_HEADER.size
                if topic is None:
                    raise CorruptBagError(f"a message record has the undefined channel_id {channel_id}")
                validate_record_size(payload_size)
                if self._topic_names is None or topic.name in self._topic_names:
                    yield BagMessage(topic, log_time_ns, read_payload(file, payload_size))
                else:
                    file.seek(payload_size, io.SEEK_CUR)
            elif opcode == _CHUNK and end_offset is None:
                yield from self._parse_chunk(file)
            elif opcode == _SCHEMA:
                self._parse_schema(io.BytesIO(read_exact_bytes(file, length)))
            elif opcode == _CHANNEL:
                self._parse_channel(io.BytesIO(read_exact_bytes(file, length)))
            elif opcode == _STATISTICS:
                self._parse_statistics(io.BytesIO(read_exact_bytes(file, length)))
            elif opcode == 0 or length > _MAX_SKIPPED_RECORD_BYTES:
                # After a crash, the file system fills unwritten blocks with zeros.
                raise CorruptBagError(f"invalid record header: opcode={opcode}, length={length}")
            else:
                file.seek(length, io.SEEK_CUR)

    def _parse_chunk(self, file: IO[bytes]) -> Iterator[BagMessage]:
        """Yield a compressed chunk's messages. The caller parses an uncompressed chunk's records in place.

        A chunk that fails its CRC is skipped. A truncated one cannot be verified.
        """
        start_time_ns, size, crc = _CHUNK_HEADER.unpack(read_exact_bytes(file, _CHUNK_HEADER.size))
        compression, stored_size = _read_string(file), _read_uint(file, 8)
        self._has_chunk_crcs |= bool(crc)
        crc_error = f"the chunk at {start_time_ns / 1e9:.3f} s fails its CRC, and its messages are skipped"
        if not compression:
            if is_crc_mismatch(file, file.tell(), file.tell() + stored_size, crc):
                self.checksum_errors.append(crc_error)
                file.seek(stored_size, io.SEEK_CUR)
            return
        decompressor, end_offset = get_decompressor(_DECOMPRESSORS, compression), file.tell() + stored_size
        records = decompressor(read_compressed_chunk(file, stored_size))
        if crc and file.tell() == end_offset:
            try:
                with convert_decompression_errors():
                    records = io.BytesIO(read_exact_bytes(records, size))
                is_corrupt = is_crc_mismatch(records, 0, size, crc)
            except _PARSE_ERRORS:
                is_corrupt = True
            if is_corrupt:
                self.checksum_errors.append(crc_error)
                return
        with convert_decompression_errors():
            yield from self.parse_records(records, size)

    def _parse_schema(self, record: IO[bytes]) -> None:
        schema_id = _read_uint(record, 2)
        message_type, _encoding, definition = _read_string(record), _read_string(record), _read_string(record)
        self.schemas[schema_id] = normalize_msgtype(message_type), definition

    def _parse_channel(self, record: IO[bytes]) -> None:
        channel_id, schema_id = _read_uint(record, 2), _read_uint(record, 2)
        topic_name, encoding = _read_string(record), _read_string(record)
        metadata, end_offset = {}, _read_uint(record, 4) + record.tell()
        while record.tell() < end_offset:
            key = _read_string(record)
            metadata[key] = _read_string(record)
        if schema_id not in self.schemas:
            raise CorruptBagError(f"the channel {topic_name} has the undefined schema_id {schema_id}")
        message_type, definition = self.schemas[schema_id]
        type_hash = metadata.get("topic_type_hash") or metadata.get("md5sum", "")
        qos = metadata.get("offered_qos_profiles", "")
        self.topics_by_channel[channel_id] = Topic(
            topic_name, message_type, encoding, definition, type_hash, qos
        )

    def _parse_statistics(self, record: IO[bytes]) -> None:
        header = read_exact_bytes(record, _STATISTICS_HEADER.size)
        (self.total_message_count,) = _STATISTICS_HEADER.unpack(header)
        serialized_counts = read_exact_bytes(record, _read_uint(record, 4))
        self.message_counts_by_channel = dict(struct.iter_unpack("<HQ", serialized_counts))


def _read_uint(file: IO[bytes], byte_count: int) -> int:
    return int.from_bytes(read_exact_bytes(file, byte_count), "little")


def _read_string(file: IO[bytes]) -> str:
    return read_exact_bytes(file, _read_uint(file, 4)).decode(errors="replace")
