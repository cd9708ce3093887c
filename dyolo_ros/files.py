"""Atomic file output: after a crash, a file has its old or its new content, never a partial write."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dyolo_ros.errors import InputError

logger = logging.getLogger(__name__)


def prepare_output_path(path: Path) -> None:
    """Create the parent directory of `path`, and check early that `write_atomically` can write `path`.

    Raises:
        InputError: `path` exists and is not a regular file, or its directory is read-only.
    """
    if path.exists() and (not path.is_file() or path.parent == Path("/dev")):
        raise InputError(f"cannot write {path}: expected the path of a regular file")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: the directory {path.parent} is read-only")


def select_partial_result_path(path: Path) -> Path:
    """Return `path` for an incomplete result, or STEM.partial.SUFFIX if it would replace an earlier one."""
    if not path.exists():
        return path
    partial_path = path.with_suffix(f".partial{path.suffix}")
    logger.warning("%s is kept, and the incomplete result is written to %s", path, partial_path)
    return partial_path


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path with the same file name, and rename it to `path` if no exception is raised."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as temporary_directory:
        temporary_path = Path(temporary_directory, path.name)
        with add_path_to_os_errors(path):
            yield temporary_path
            replace_durably(temporary_path, path)


def replace_durably(source_path: Path, path: Path) -> None:
    """Rename `source_path` to `path`, after its content has reached the disk."""
    with source_path.open("rb") as file:
        os.fsync(file.fileno())
    source_path.replace(path)


@contextmanager
def add_path_to_os_errors(path: Path) -> Iterator[None]:
    """Set `path` as the file name of an `OSError` that has none, as from `read` and `write`."""
    try:
        yield
    except OSError as error:
        if error.errno and not error.filename:
            error.filename = str(path)
        raise
