import pytest

from dyolo_ros.backends.cache import CacheEntry


def make_entry(graph=b"graph", target="target"):
    return CacheEntry(graph, backend="any", target=target)


def test_content_is_returned_only_for_the_same_graph_and_target():
    make_entry().write_content(b"compiled")
    assert make_entry().read_content() == b"compiled"
    assert make_entry(graph=b"other").read_content() is None
    assert make_entry(target="other").read_content() is None


@pytest.mark.parametrize(
    "corrupt_bytes",
    [lambda _: b"", lambda data: data[:-1], lambda data: data + b"0", lambda data: data[:-1] + b"?"],
)
def test_corrupt_file_is_rejected_with_a_warning(corrupt_bytes, caplog):
    make_entry().write_content(b"compiled")
    make_entry().path.write_bytes(corrupt_bytes(make_entry().path.read_bytes()))
    assert make_entry().read_content() is None
    assert "is corrupt" in caplog.text


def test_renamed_file_of_another_target_is_rejected():
    make_entry(target="other").write_content(b"compiled")
    make_entry(target="other").path.rename(make_entry().path)
    assert make_entry().read_content() is None


def test_interrupted_write_keeps_the_previous_content(monkeypatch):
    def raise_interrupt(_descriptor):
        raise KeyboardInterrupt

    make_entry().write_content(b"old")
    monkeypatch.setattr("os.fsync", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        make_entry().write_content(b"new")
    assert make_entry().read_content() == b"old"
    assert list(make_entry().path.parent.iterdir()) == [make_entry().path]
