"""Discovery of a bag's storage files by their content, since metadata.yaml is missing after a power loss."""

import logging
import re
from pathlib import Path

from dyolo_ros.bags.storage import mcap, ros1, sqlite
from dyolo_ros.bags.storage.compression import ZSTD_ERRORS, is_zstd_file, open_zstd_stream
from dyolo_ros.bags.storage.records import StorageFormat
from dyolo_ros.errors import InputError

STORAGE_FORMATS: tuple[StorageFormat, ...] = (mcap, sqlite, ros1)
_STORAGE_FILE_PATTERN = re.compile(r"[^.].*\.(mcap|db3|bag)(\.zstd|\.active)?", re.IGNORECASE)
_METADATA_ENTRY_PATTERN = re.compile(
    r"^\s*- ['\"]?(?:[^:\n]*/)?([^/:\n]+\.(?:mcap|db3))(?:\.zstd)?['\"]?\s*$", re.MULTILINE
)

logger = logging.getLogger(__name__)


def is_bag(path: Path) -> bool:
    """Return whether `path` has the name of a storage file, or is a directory that contains one."""
    files = path.iterdir() if path.is_dir() else [path]
    return any(_STORAGE_FILE_PATTERN.fullmatch(file.name) for file in files)


def find_storage_files(path: Path) -> tuple[StorageFormat, list[Path]]:
    """Return the storage format of the bag at `path`, and its files in recording order.

    Raises:
        InputError: `path` does not exist, is not a bag, or contains more than one format.
    """
    if not path.exists():
        raise InputError(f"{path}: no such file or directory")
    if path.name == "metadata.yaml":
        path = path.parent
    files = _list_storage_files(path) if path.is_dir() else [path]
    file_formats = {detect_storage_format(file) for file in files}
    storage_formats = [storage for storage in STORAGE_FORMATS if storage in file_formats]
    if not storage_formats:
        raise InputError(f"{path}: not an MCAP, SQLite or ROS 1 bag, or the bag is empty")
    if len(storage_formats) > 1:
        suffixes = " and ".join(storage.SUFFIX for storage in storage_formats)
        raise InputError(f"{path}: expected one storage format, got {suffixes}: specify one file")
    return storage_formats[0], files


def detect_storage_format(path: Path) -> StorageFormat | None:
    """Return the format whose magic bytes start the decompressed content of `path`, if any."""
    try:
        with open_zstd_stream(path) if is_zstd_file(path) else path.open("rb") as file:
            first_bytes = file.read(16)
    except ZSTD_ERRORS:
        return None
    return next((storage for storage in STORAGE_FORMATS if first_bytes.startswith(storage.MAGIC)), None)


def _list_storage_files(directory: Path) -> list[Path]:
    """List the storage files in `directory`, and warn of missing files that metadata.yaml lists.

    `ros2 bag play` leaves a decompressed copy beside a compressed file. Only the copy is listed.
    """
    files = [file for file in directory.iterdir() if _STORAGE_FILE_PATTERN.fullmatch(file.name)]
    files_by_name = {
        file.name.removesuffix(".zstd"): file for file in sorted(files, reverse=True) if file.is_file()
    }
    metadata_path = directory / "metadata.yaml"
    if metadata_path.is_file():
        for name in _METADATA_ENTRY_PATTERN.findall(metadata_path.read_text(errors="replace")):
            if name not in files_by_name:
                logger.warning("%s lists %s, which is missing", metadata_path, name)
    return [files_by_name[name] for name in sorted(files_by_name, key=_get_natural_sort_key)]


def _get_natural_sort_key(name: str) -> str:
    """Zero-pad the numbers in `name`, so that file 10 sorts after file 9."""
    return re.sub(r"\d+", lambda match: match[0].zfill(20), name)
