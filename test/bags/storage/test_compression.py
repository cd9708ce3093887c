import random

import pytest

from dyolo_ros.bags.storage import compression
from dyolo_ros.bags.storage.compression import decompress_file, decompress_message, zstd
from dyolo_ros.bags.storage.records import CorruptBagError

CONTENT = random.Random(0).randbytes(400_000)
ZSTD_BLOCK_BYTES = 1 << 17


def test_truncated_file_is_decompressed_up_to_last_complete_block(tmp_path):
    (tmp_path / "input").write_bytes(zstd.compress(CONTENT)[:-100])
    decompress_file(tmp_path / "input", tmp_path / "output")
    output = (tmp_path / "output").read_bytes()
    assert CONTENT.startswith(output)
    assert len(output) >= 3 * ZSTD_BLOCK_BYTES


def test_truncated_message_raises_corrupt_bag_error():
    with pytest.raises(CorruptBagError, match="truncated"):
        decompress_message(zstd.compress(CONTENT)[:-100])


def test_size_limit_applies_to_message_without_declared_size(monkeypatch):
    compressor = zstd.ZstdCompressor()
    data = compressor.compress(CONTENT) + compressor.flush()
    assert zstd.get_frame_info(data).decompressed_size is None
    assert decompress_message(memoryview(data)) == CONTENT
    monkeypatch.setattr(compression, "MAX_RECORD_BYTES", 1000)
    with pytest.raises(CorruptBagError, match="above the limit"):
        decompress_message(data)
