import random
import shutil
import sqlite3
import tracemalloc
from contextlib import closing, suppress
from functools import partial

import numpy as np
import pytest
from mcap.writer import CompressionType, IndexType
from support import bags

from dyolo_ros.bags import typestore
from dyolo_ros.bags.camera_topics import deserialize_bag_image
from dyolo_ros.bags.reader import BagReader
from dyolo_ros.bags.storage.compression import zstd
from dyolo_ros.errors import InputError
from dyolo_ros.messages.image_conversion import convert_message_to_bgr

FRAME_COUNT = 20
NO_SUMMARY_OPTIONS = {
    "use_statistics": False,
    "repeat_channels": False,
    "repeat_schemas": False,
    "use_summary_offsets": False,
}


def write_sqlite_with_file_compression(path, records):
    uncompressed_path = bags.write_sqlite(path.with_suffix(""), records)
    path.write_bytes(zstd.compress(uncompressed_path.read_bytes()))
    uncompressed_path.unlink()
    return path


def write_sqlite_with_message_compression(path, records):
    return bags.write_sqlite(path, [record._replace(data=zstd.compress(record.data)) for record in records])


WRITERS_BY_FILE_NAME = {
    "zstd.mcap": bags.write_mcap,
    "lz4.mcap": partial(bags.write_mcap, compression=CompressionType.LZ4),
    "plain.mcap": partial(bags.write_mcap, compression=CompressionType.NONE, chunk_size=1 << 30),
    "unchunked.mcap": partial(bags.write_mcap, use_chunking=False),
    "unindexed.mcap": partial(
        bags.write_mcap, index_types=IndexType.NONE, enable_crcs=False, **NO_SUMMARY_OPTIONS
    ),
    "odd ?#% name.db3": bags.write_sqlite,
    "file.db3.zstd": write_sqlite_with_file_compression,
    "message.db3": write_sqlite_with_message_compression,
    "plain.bag": bags.write_ros1,
    "lz4.bag": partial(bags.write_ros1, compression="LZ4"),
}


@pytest.fixture(scope="module")
def records():
    return [
        record
        for index in range(FRAME_COUNT)
        for record in (bags.make_noise_image_record(index), bags.make_camera_info_record(index))
    ]


def read_records(path, topic_names=None):
    with BagReader(path) as bag:
        actual_records = [
            (
                message.topic.name,
                message.topic.type,
                message.log_time_ns,
                bytes(typestore.convert_to_cdr(message)),
            )
            for message in bag.read_messages(topic_names)
        ]
        return actual_records, bag


@pytest.mark.parametrize("file_name", WRITERS_BY_FILE_NAME)
def test_all_storage_formats_yield_identical_messages(tmp_path, records, file_name):
    path = WRITERS_BY_FILE_NAME[file_name](tmp_path / file_name, records)
    actual_records, bag = read_records(tmp_path)
    assert actual_records == records
    assert (bag.get_message_count("/front/image_raw"), bag.corruption_warnings) == (FRAME_COUNT, {})
    assert read_records(path, {"/front/camera_info"})[0] == records[1::2]


def test_reads_ros1_bag_with_bz2_compression(tmp_path, records):
    assert read_records(bags.write_ros1(tmp_path / "a.bag", records[:3], "BZ2"))[0] == records[:3]


@pytest.mark.parametrize("file_name", WRITERS_BY_FILE_NAME)
def test_truncated_bag_yields_complete_messages_and_reports_last_log_time(tmp_path, records, file_name):
    path = WRITERS_BY_FILE_NAME[file_name](tmp_path / file_name, records)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * 14.8 / FRAME_COUNT)])
    actual_records, bag = read_records(path, {"/front/image_raw"})
    assert actual_records == records[: 2 * 14 : 2]
    assert "after the message at 1700000001.305 s, 1.3 s from its start" in bag.corruption_warnings[path]


def test_zero_filled_tail_is_reported_as_truncation(tmp_path, records):
    path = bags.write_mcap(tmp_path / "a.mcap", records[:4], use_chunking=False)
    content = path.read_bytes()
    path.write_bytes(content[: content.index(records[3].data) + len(records[3].data)] + bytes(50_000))
    actual_records, bag = read_records(path)
    assert actual_records == records[:4]
    assert "truncated" in bag.corruption_warnings[path]


def test_reads_ros1_bag_without_index(tmp_path, records):
    content = bags.write_ros1(tmp_path / "a.bag", records[:4]).read_bytes()
    field_offset = content.index(b"index_pos=") + len(b"index_pos=")
    index_offset = int.from_bytes(content[field_offset : field_offset + 8], "little")
    (active_path := tmp_path / "b.bag.active").write_bytes(
        content[:field_offset] + bytes(8) + content[field_offset + 8 : index_offset]
    )
    actual_records, bag = read_records(active_path)
    assert actual_records == records[:4]
    assert active_path in bag.corruption_warnings


def test_reads_messages_from_sqlite_write_ahead_log(tmp_path, records):
    (tmp_path / "live").mkdir()
    with closing(sqlite3.connect(tmp_path / "live" / "a.db3")) as database:
        database.execute("PRAGMA journal_mode=WAL")
        bags.populate_sqlite(database, records[:4])
        shutil.copytree(tmp_path / "live", tmp_path / "killed")
    assert read_records(tmp_path / "killed")[0] == records[:4]


def test_split_files_are_read_in_numeric_order_and_missing_or_empty_files_are_reported(
    tmp_path, records, caplog
):
    for file_index in range(12):
        bags.write_mcap(tmp_path / f"drive_{file_index}.mcap", records[2 * file_index : 2 * file_index + 2])
    (tmp_path / "drive_12.mcap").touch()
    (tmp_path / "metadata.yaml").write_text("relative_file_paths:\n  - drive_0.mcap\n  - drive_13.mcap\n")
    with BagReader(tmp_path) as bag:
        messages = bag.read_first_messages("/front/image_raw", 99)
        assert [message.data for message in messages] == [record.data for record in records[:24:2]]
    assert list(bag.corruption_warnings) == [tmp_path / "drive_12.mcap"]
    assert "drive_13.mcap, which is missing" in caplog.text


def test_messages_are_sorted_by_log_time(tmp_path, records):
    assert read_records(bags.write_mcap(tmp_path / "a.mcap", records[::-2]))[0] == records[1::2]


@pytest.mark.parametrize("file_name", [name for name in WRITERS_BY_FILE_NAME if not name.endswith(".zstd")])
def test_random_corruption_raises_only_input_error(tmp_path, file_name):
    path = WRITERS_BY_FILE_NAME[file_name](
        tmp_path / file_name, [bags.make_camera_info_record(index) for index in range(5)]
    )
    content, rng, message_counts = path.read_bytes(), random.Random(0), set()
    offsets = [index for index, byte in enumerate(content) if byte not in b"\0 "]
    for _ in range(60):
        corrupt_content = bytearray(content)
        for offset in rng.sample(offsets, 4):
            corrupt_content[offset] = rng.randrange(256)
        path.write_bytes(corrupt_content[: rng.choice([len(content), rng.choice(offsets)])])
        with suppress(InputError):
            message_counts.add(len(read_records(path)[0]))
    assert 0 < max(message_counts) <= 5


def test_peak_memory_is_independent_of_bag_size(tmp_path, records):
    def measure_peak_memory(frame_count):
        path = bags.write_mcap(tmp_path / f"{frame_count}.mcap", [bags.make_image_record(0)] * frame_count)
        tracemalloc.start()
        with BagReader(path) as bag:
            assert sum(1 for _ in bag.read_messages()) == frame_count
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    assert measure_peak_memory(800) < 1.1 * measure_peak_memory(200)


@pytest.mark.parametrize(
    "content", [b"", b"hello", b"\x89MCAP0\r\n", b"SQLite format 3\0", b"#ROSBAG V2.0\n"]
)
def test_invalid_file_raises_input_error_with_its_name(tmp_path, content):
    (path := tmp_path / "a.mcap").write_bytes(content)
    with pytest.raises(InputError, match=r"a\.mcap"):
        BagReader(path)


@pytest.mark.parametrize("file_name", ["plain.mcap", "unchunked.mcap", "plain.bag"])
def test_large_payloads_are_memory_mapped_and_truncation_is_reported(tmp_path, file_name):
    pixels = np.random.default_rng(0).integers(256, size=(4, 600, 800, 3), dtype=np.uint8)
    path = WRITERS_BY_FILE_NAME[file_name](
        tmp_path / file_name, [bags.make_image_record(index, frame) for index, frame in enumerate(pixels)]
    )
    path.write_bytes(path.read_bytes()[: int(3.5 * pixels[0].nbytes)])
    with BagReader(path) as bag:
        tracemalloc.start()
        frames = [convert_message_to_bgr(deserialize_bag_image(message)) for message in bag.read_messages()]
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert np.array_equal(frames, pixels[:3])
    assert "truncated" in bag.corruption_warnings[path]
    assert peak_bytes < 1.5 * pixels[0].nbytes  # only the truncated frame is copied
