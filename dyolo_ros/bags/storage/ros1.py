"""Sequential reader for ROS 1 bags, as specified at http://wiki.ros.org/Bags/Format/2.0."""

import bz2
import io
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import IO

import lz4.frame
from rosbags.rosbag1.reader import Header, RecordType, read_uint32
from rosbags.typesys.msg import normalize_msgtype

from dyolo_ros.bags.storage.records import (
    BagMessage,
    CorruptBagError,
    Decompressor,
    Topic,
    convert_decompression_errors,
    get_decompressor,
    read_compressed_chunk,
    read_exact_bytes,
    read_payload,
)

SUFFIX = ".bag"
MAGIC = b"#ROSBAG V2.0\n"
LATCHING_QOS = "latching"

_UNKNOWN_END_OFFSET = 1 << 62
_DECOMPRESSORS: dict[str, Decompressor] = {"bz2": bz2.BZ2File, "lz4": lz4.frame.open}


def read_message_counts(path: Path) -> Counter[Topic] | None:
    with path.open("rb") as file:
        header = _read_bag_header(file)
        index_offset, file_size = header.get_uint64("index_pos"), path.stat().st_size
        if not 0 < index_offset <= file_size:
            return None
        file.seek(index_offset)
        parser = _RecordParser(topic_names=())
        list(parser.parse_records(file, file_size))
    return parser.message_counts if parser.chunk_count == header.get_uint32("chunk_count") else None


def read_messages(path: Path, topic_names: Collection[str] | None) -> Iterator[BagMessage]:
    with path.open("rb") as file:
        index_offset = _read_bag_header(file).get_uint64("index_pos")  # 0 until the recorder closes the bag
        yield from _RecordParser(topic_names).parse_records(file, index_offset or _UNKNOWN_END_OFFSET)


def _read_bag_header(file: IO[bytes]) -> Header:
    file.seek(len(MAGIC))
    header = _read_record_header(file)
    if header.get("encryptor"):
        raise CorruptBagError("the bag is encrypted: run `rosbag decrypt` on it")
    read_exact_bytes(file, read_uint32(file))  # type: ignore[arg-type]
    return header


def _read_record_header(file: IO[bytes]) -> Header:
    """Read a header, whose size `Header.read` would allocate unchecked."""
    return _parse_header_fields(read_exact_bytes(file, read_uint32(file)))  # type: ignore[arg-type]


def _parse_header_fields(data: bytes) -> Header:
    return Header.read(io.BytesIO(struct.pack("<I", len(data)) + data))


class _RecordParser:
    def __init__(self, topic_names: Collection[str] | None) -> None:
        self._topic_names = topic_names
        self._topics_by_connection: dict[int, Topic] = {}
        self.message_counts: Counter[Topic] = Counter()
        self.chunk_count = 0

    def parse_records(self, file: IO[bytes], end_offset: int) -> Iterator[BagMessage]:
        """Yield the messages between the current offset of `file` and `end_offset`."""
        while file.tell() < end_offset:
            header, data_size = _read_record_header(file), read_uint32(file)  # type: ignore[arg-type]
            opcode = header.get_uint8("op")
            if opcode == RecordType.CHUNK:
                yield from self._parse_chunk(file, header, data_size)
            elif opcode == RecordType.CONNECTION:
                self._parse_connection(header, read_exact_bytes(file, data_size))
            elif opcode == RecordType.CHUNK_INFO:
                self.chunk_count += 1
                for connection_id, message_count in struct.iter_unpack(
                    "<II", read_exact_bytes(file, data_size)
                ):
                    self.message_counts[self._get_topic(connection_id)] += message_count
            elif opcode == RecordType.MSGDATA and self._is_requested(
                topic := self._get_topic(header.get_uint32("conn"))
            ):
                yield BagMessage(topic, header.get_time("time"), read_payload(file, data_size))
            else:
                file.seek(data_size, io.SEEK_CUR)

    def _is_requested(self, topic: Topic) -> bool:
        return self._topic_names is None or topic.name in self._topic_names

    def _get_topic(self, connection_id: int) -> Topic:
        if connection_id not in self._topics_by_connection:
            raise CorruptBagError(f"a record has the undefined connection id {connection_id}")
        return self._topics_by_connection[connection_id]

    def _parse_chunk(self, file: IO[bytes], header: Header, compressed_size: int) -> Iterator[BagMessage]:
        """Yield a compressed chunk's messages. The caller parses an uncompressed chunk's records in place."""
        compression = header.get_string("compression")
        if compression == "none":
            return
        decompressor = get_decompressor(_DECOMPRESSORS, compression)
        # Both sizes are 0 in a chunk that the recorder did not close.
        chunk = read_compressed_chunk(file, compressed_size) if compressed_size else file
        end_offset = header.get_uint32("size") or _UNKNOWN_END_OFFSET
        with convert_decompression_errors():
            yield from self.parse_records(decompressor(chunk), end_offset)

    def _parse_connection(self, header: Header, data: bytes) -> None:
        connection_header = _parse_header_fields(data)
        self._topics_by_connection[header.get_uint32("conn")] = Topic(
            header.get_string("topic"),
            normalize_msgtype(connection_header.get_string("type")),
            "ros1",
            connection_header.get_string("message_definition"),
            connection_header.get_string("md5sum"),
            LATCHING_QOS if connection_header.get("latching") == b"1" else "",
        )
