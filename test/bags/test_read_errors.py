"""Checksum failures and I/O errors are distinguished from a truncated recording."""

import errno
import sqlite3
from contextlib import closing

import apsw
import pytest
from mcap.writer import CompressionType
from support import bags

from dyolo_ros.bags.reader import BagReader
from dyolo_ros.bags.storage import mcap, ros1, sqlite


def corrupt_pixel(path, record):
    """Invert a byte of `record`, whose noise is stored literally under any compression."""
    content = bytearray(path.read_bytes())
    content[content.index(record.data[5000:5032])] ^= 255
    path.write_bytes(content)


@pytest.mark.parametrize("compression", list(CompressionType))
@pytest.mark.parametrize("corrupt_index", [0, 2])
def test_chunk_that_fails_its_crc_is_skipped(tmp_path, compression, corrupt_index):
    records = [bags.make_noise_image_record(index) for index in range(4)]
    path = bags.write_mcap(tmp_path / "a.mcap", records, compression=compression, chunk_size=100_000)
    corrupt_pixel(path, records.pop(corrupt_index))
    with BagReader(path) as bag:
        assert [message.data for message in bag.read_messages()] == [record.data for record in records]
    assert f"1700000000.{corrupt_index}05 s fails its CRC" in bag.corruption_warnings[path]


@pytest.mark.parametrize("options", [{"chunk_size": 100_000}, {"use_chunking": False}])
def test_crc_failure_makes_replay_and_eval_exit_with_1(dyolo, run_replay, model_path, tmp_path, options):
    records = [bags.make_image_record(0), bags.make_noise_image_record(1)._replace(topic="/depth/image")]
    path = bags.write_mcap(tmp_path / "a.mcap", records, enable_data_crcs=True, **options)
    assert run_replay(path, "--camera=/front/image_raw", output_name="intact").code == 0
    corrupt_pixel(path, records[1])
    for result in (
        run_replay(path, "--camera=/front/image_raw"),
        dyolo("eval", path, "--camera=/front/image_raw", "--model", model_path),
    ):
        assert result.code == 1
        assert "fails its CRC" in result.err


def test_summary_that_fails_its_crc_is_not_used(source_bag):
    content = bytearray(source_bag.read_bytes())
    content[content.rindex(b"/front/image_raw") + 1] = ord("x")
    source_bag.write_bytes(content)
    with BagReader(source_bag) as bag:
        assert bag.get_message_count("/front/image_raw") == 5


@pytest.mark.parametrize(
    ("write_bag", "name", "module", "function_name", "error"),
    [
        (bags.write_mcap, "a.mcap", mcap, "read_payload", OSError(errno.EIO, "I/O error")),
        (bags.write_ros1, "a.bag", ros1, "read_payload", OSError(errno.EIO, "I/O error")),
        (bags.write_sqlite, "a.db3", sqlite, "BagMessage", apsw.IOError("I/O error")),
    ],
)
def test_io_error_exits_with_1_and_is_not_reported_as_corruption(
    run_replay, tmp_path, monkeypatch, write_bag, name, module, function_name, error
):
    path = write_bag(tmp_path / name, [bags.make_image_record(index) for index in range(9)])
    function, remaining_calls = getattr(module, function_name), iter(range(6))

    def fail_later(*arguments):
        if next(remaining_calls, None) is None:
            raise error
        return function(*arguments)

    monkeypatch.setattr(module, function_name, fail_later)
    result = run_replay(path)
    assert result.code == 1
    assert f"error: {path}: I/O error" in result.err


def test_single_sqlite_file_stores_its_own_name(run_replay, tmp_path):
    source = bags.write_sqlite(tmp_path / "in.db3", [bags.make_image_record(0)])
    with closing(sqlite3.connect(run_replay(source, output_name="seen.db3").output_path)) as database:
        [(metadata,)] = database.execute("SELECT metadata FROM metadata")
    assert "path: seen.db3\n" in metadata
    assert "active" not in metadata
