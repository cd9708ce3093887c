"""Tests of the non-public `rosbags` interfaces that `dyolo_ros.bags` calls. Run them to raise its bound."""

import io
import shutil
import struct

import pytest
from rosbags.interfaces import QosDurability
from rosbags.rosbag1 import ReaderError
from rosbags.rosbag1.reader import Header, RecordType, read_uint32
from rosbags.rosbag2 import Reader
from rosbags.typesys.msg import normalize_msgtype

from dyolo_ros.bags import typestore
from dyolo_ros.bags.reader import BagReader
from dyolo_ros.bags.storage import mcap, ros1, sqlite
from dyolo_ros.bags.writer import open_bag_writer
from dyolo_ros.messages.serialization import serialize_float32


def read_log_times(path):
    with BagReader(path) as bag:
        return [message.log_time_ns for message in bag.read_messages()]


@pytest.mark.parametrize("storage", [mcap, sqlite, ros1], ids=["mcap", "sqlite", "ros1"])
def test_flush_makes_messages_readable_before_close(tmp_path, storage):
    path = tmp_path / "output"
    copy_bag = shutil.copy if storage is ros1 else shutil.copytree
    with open_bag_writer(path, storage, {}) as writer:
        for log_time_ns in (1, 2):
            writer.write_message("/visibility", typestore.FLOAT32, log_time_ns, serialize_float32(0.5))
            writer.flush()
        writer.flush()  # with an empty buffer
        copy_bag(path, tmp_path / "snapshot")
    assert read_log_times(tmp_path / "snapshot") == read_log_times(path) == [1, 2]


def test_latched_topic_is_written_with_transient_local_qos(tmp_path):
    with open_bag_writer(tmp_path / "output", mcap, {}) as writer:
        writer.write_message("/visibility", typestore.FLOAT32, 1, serialize_float32(0.5), latched=True)
    with Reader(tmp_path / "output") as reader:
        [profile] = reader.connections[0].ext.offered_qos_profiles
    assert profile.durability is QosDurability.TRANSIENT_LOCAL


def test_ros1_record_header_is_parsed_and_truncation_raises_reader_error():
    fields = (b"op=\x02", b"conn=" + struct.pack("<I", 7), b"time=" + struct.pack("<II", 3, 4))
    body = b"".join(struct.pack("<I", len(field)) + field for field in fields)
    file = io.BytesIO(struct.pack("<I", len(body)) + body + struct.pack("<I", 9))
    header = Header.read(file)
    assert header.get_uint8("op") == RecordType.MSGDATA
    assert (header.get_uint32("conn"), header.get_time("time"), read_uint32(file)) == (7, 3_000_000_004, 9)
    with pytest.raises(ReaderError):
        Header.read(file)


def test_ros1_type_name_is_normalised_to_ros2_notation():
    assert normalize_msgtype("sensor_msgs/Image") == normalize_msgtype(typestore.IMAGE) == typestore.IMAGE
