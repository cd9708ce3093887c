"""A disk cache of compiled graphs. Deleting it only causes recompilation."""

import hashlib
import logging
import os
import tempfile
from pathlib import Path

from dyolo_ros.errors import InputError
from dyolo_ros.files import write_atomically

logger = logging.getLogger(__name__)

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_WRITE_ERROR_HINT = "set XDG_CACHE_HOME to a writable directory"


def get_cache_directory() -> Path:
    """Return `$XDG_CACHE_HOME/dyolo_ros`, or `~/.cache/dyolo_ros` if that variable is unset or empty."""
    # Unlike Path.expanduser, this does not raise for a container user without a home directory.
    cache_home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(cache_home, "dyolo_ros")


def create_cache_directory(backend: str) -> Path:
    """Create the cache directory of `backend` and return its path.

    Raises:
        InputError: The directory cannot be created, or is not writable.
    """
    directory = get_cache_directory() / backend
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise InputError(f"cannot write to {directory} ({error.strerror}): {_WRITE_ERROR_HINT}") from error
    return directory


class CacheEntry:
    """The cache file of one graph, compiled for one target.

    The file starts with a checksum of the graph, the target and the content, so native code never
    receives bytes that are corrupt or were compiled for another graph or target.

    Args:
        graph: The serialized ONNX graph.
        backend: The backend's name, which is the subdirectory of the cache.
        target: Everything else that the compiled graph depends on, such as library version and device.
    """

    def __init__(self, graph: bytes, *, backend: str, target: str) -> None:
        graph_hash = hashlib.sha256(graph).hexdigest()
        self._key = hashlib.sha256(f"{graph_hash} {target}".encode()).hexdigest()
        self.path = get_cache_directory() / backend / f"{graph_hash[:16]}-{self._key[:16]}.bin"

    def read_content(self) -> bytes | None:
        """Return the cached content, or None if the file is missing or corrupt."""
        try:
            file_bytes = self.path.read_bytes()
        except OSError:
            return None
        content = file_bytes[_CHECKSUM_BYTES:]
        if file_bytes[:_CHECKSUM_BYTES] != self._compute_checksum(content):
            logger.warning("The cache file %s is corrupt and will be rebuilt", self.path)
            return None
        return content

    def write_content(self, content: bytes) -> None:
        """Write `content` atomically. If the write fails, log a warning and continue."""
        try:
            with write_atomically(self.path) as temporary_path:
                temporary_path.write_bytes(self._compute_checksum(content) + content)
        except OSError as error:
            logger.warning(
                "Cannot write the cache file %s (%s), so the model is recompiled at every start: %s",
                *(self.path, error.strerror, _WRITE_ERROR_HINT),
            )

    def _compute_checksum(self, content: bytes) -> bytes:
        return hashlib.sha256(self._key.encode() + content).digest()
