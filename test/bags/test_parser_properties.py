"""Truncated and mutated bags and messages give a result or an `InputError`, within a memory bound."""

import tracemalloc
from contextlib import contextmanager, suppress
from functools import partial

import pytest
from hypothesis import HealthCheck, given, settings, strategies
from mcap.writer import CompressionType
from support import bags
from support.detectors import make_scene

from dyolo_ros.bags import typestore
from dyolo_ros.bags.camera_topics import deserialize_bag_image
from dyolo_ros.bags.reader import BagReader
from dyolo_ros.bags.storage.records import BagMessage, Topic
from dyolo_ros.errors import FrameError, InputError
from dyolo_ros.messages.deserialization import CAMERA_MESSAGE_TYPES
from dyolo_ros.messages.image_conversion import decode_image_message

MAX_PEAK_BYTES = 80 << 20
SEEDED_SETTINGS = settings(
    max_examples=150, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
WRITERS_BY_FILE_NAME = {
    "zstd.mcap": bags.write_mcap,
    "lz4.mcap": partial(bags.write_mcap, compression=CompressionType.LZ4),
    "plain.mcap": partial(bags.write_mcap, compression=CompressionType.NONE),
    "zstd-without-crc.mcap": partial(bags.write_mcap, enable_crcs=False),
    "unchunked.mcap": partial(bags.write_mcap, use_chunking=False, enable_crcs=False),
    "plain.bag": bags.write_ros1,
    "lz4.bag": partial(bags.write_ros1, compression="LZ4"),
    "bz2.bag": partial(bags.write_ros1, compression="BZ2"),
}
RECORDS_BY_NAME = {
    "image": lambda: bags.make_image_record(0, make_scene()[::48, ::80].copy()),
    "compressed image": lambda: bags.make_compressed_image_record(0),
    "camera info": lambda: bags.make_camera_info_record(0),
    "transforms": lambda: bags.make_static_transform_record(0, 1.5),
    "detections": lambda: bags.make_ground_truth_record(0, [("car", (1, 2, 3, 4))]),
}


@strategies.composite
def draw_mutation(draw, content):
    """Overwrite, insert or delete bytes, mostly at a length field, and sometimes truncate the result."""
    length_offsets = [
        index for index in range(len(content)) if content[index] and content[index + 2 : index + 4] == b"\0\0"
    ]
    offsets = strategies.sampled_from(length_offsets) | strategies.integers(0, len(content) - 1)
    large_lengths = strategies.sampled_from([b"\xff" * 4, b"\xff" * 8, b"\0\0\0\x3f", b"\xff\xff\xff\x7f"])
    mutated_bytes = bytearray(content)
    for _ in range(draw(strategies.integers(0, 3))):
        offset, data = draw(offsets), draw(large_lengths | strategies.binary(min_size=1, max_size=8))
        mutated_bytes[offset : offset + draw(strategies.sampled_from([len(data), len(data), 0, 16]))] = data
    return bytes(mutated_bytes[: draw(strategies.none() | offsets)])


@contextmanager
def assert_bounded_memory():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < MAX_PEAK_BYTES
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("file_name", WRITERS_BY_FILE_NAME)
def test_mutated_bag_gives_messages_or_an_input_error(tmp_path, file_name):
    records = [bags.make_record("/visibility", typestore.FLOAT32, index, data=index) for index in range(4)]
    path = WRITERS_BY_FILE_NAME[file_name](tmp_path / file_name, records)
    content, message_counts = path.read_bytes(), set()
    with BagReader(path) as original_bag:
        expected_data = [message.data for message in original_bag.read_messages()]

    @SEEDED_SETTINGS
    @given(draw_mutation(content))
    def read_mutated_bag(mutated_content):
        path.write_bytes(mutated_content)
        with assert_bounded_memory(), suppress(InputError), BagReader(path) as bag:
            data = [message.data for message in bag.read_messages()]
            message_counts.add(len(data))
            if content.startswith(mutated_content):
                assert data == expected_data[: len(data)]
                assert data == expected_data or bag.corruption_warnings

    read_mutated_bag()
    assert max(message_counts) == len(records)


@pytest.mark.parametrize("encoding", ["cdr", "ros1"])
@pytest.mark.parametrize("name", RECORDS_BY_NAME)
def test_mutated_message_gives_a_result_or_a_frame_error(name, encoding):
    record, outcomes = RECORDS_BY_NAME[name](), set()
    type_store = typestore.load_typestore()
    content = record.data if encoding == "cdr" else bytes(type_store.cdr_to_ros1(record.data, record.type))

    @SEEDED_SETTINGS
    @given(draw_mutation(content))
    def parse_mutated_message(mutated_content):
        message = BagMessage(Topic(record.topic, record.type, encoding), 0, mutated_content)
        with assert_bounded_memory():
            try:
                if record.type in CAMERA_MESSAGE_TYPES:
                    assert decode_image_message(deserialize_bag_image(message), None).image.shape[2] == 3
                else:
                    assert typestore.deserialize_message(message).__msgtype__ == record.type
                outcomes.add("result")
            except FrameError:
                outcomes.add("error")

    parse_mutated_message()
    assert outcomes == {"result", "error"}
