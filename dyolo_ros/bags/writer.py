"""Writing a bag that ROS and Foxglove can read, and that stays valid if an exception interrupts writing."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Final

from rosbags import rosbag1, rosbag2
from rosbags.interfaces import Connection
from rosbags.rosbag2.metadata import parse_qos

from dyolo_ros.bags.storage import mcap, ros1, sqlite
from dyolo_ros.bags.storage.file_discovery import STORAGE_FORMATS
from dyolo_ros.bags.storage.records import BagMessage, StorageFormat, Topic
from dyolo_ros.bags.typestore import get_definition_and_hash, load_typestore
from dyolo_ros.errors import InputError
from dyolo_ros.files import add_path_to_os_errors

_METADATA_VERSION: Final = 8  # Jazzy writes version 9, which Humble cannot read
_UNSET_DURATION = "{sec: 0, nsec: 0}"
_TRANSIENT_LOCAL_QOS = (
    f"- {{history: 1, depth: 1, reliability: 1, durability: 1, deadline: {_UNSET_DURATION}, "
    f"lifespan: {_UNSET_DURATION}, liveliness: 0, liveliness_lease_duration: {_UNSET_DURATION}, "
    "avoid_ros_namespace_conventions: false}"
)


def select_output_storage(path: Path, source_storage: StorageFormat) -> StorageFormat:
    """Return the storage format for a new bag at `path`.

    The suffix of `path` selects the format. A directory keeps `source_storage`, or uses MCAP if the source
    is a ROS 1 bag.

    Raises:
        InputError: `path` exists, or is not a valid path for the format.
    """
    suffix = path.suffix.lower()
    suffix_storage = next((storage for storage in STORAGE_FORMATS if suffix == storage.SUFFIX), None)
    if suffix_storage is ros1 and source_storage is not ros1:
        suffix_storage = None  # ROS 2 bag directories often have names such as drive.bag
    storage = suffix_storage or (mcap if source_storage is ros1 else source_storage)
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and is never overwritten: specify another path")
    if storage is sqlite and not set(str(path)).isdisjoint("?#%"):
        raise InputError(f"{path}: the path of an SQLite bag cannot contain ?, # or %")
    return storage


class BagWriter:
    """Writes messages to a ROS 1 or ROS 2 bag. Create it with `open_bag_writer`."""

    def __init__(self, writer: rosbag1.Writer | rosbag2.Writer) -> None:
        self._writer = writer
        self.is_ros1 = isinstance(writer, rosbag1.Writer)
        self._get_connection = cache(self._add_connection)
        self._is_intact = True  # stays False after a write that raised

    def write_message(
        self, topic_name: str, message_type: str, log_time_ns: int, cdr_data: bytes, *, latched: bool = False
    ) -> None:
        """Write `cdr_data`, converted if the bag is ROS 1. `message_type` must be in the typestore."""
        if self.is_ros1:
            topic = Topic(topic_name, message_type, "ros1", qos=ros1.LATCHING_QOS if latched else "")
            data = bytes(load_typestore().cdr_to_ros1(cdr_data, message_type))
        else:
            topic = Topic(topic_name, message_type, "cdr", qos=_TRANSIENT_LOCAL_QOS if latched else "")
            data = cdr_data
        self.copy_message(BagMessage(topic, log_time_ns, data))

    def copy_message(self, message: BagMessage) -> None:
        """Write `message` without converting its data."""
        self._is_intact = False
        self._writer.write(self._get_connection(message.topic), message.log_time_ns, message.data)
        self._is_intact = True

    def flush(self) -> None:
        """Pass the buffered messages to the operating system, so that they are not lost on SIGKILL."""
        # rosbags has no public flush method, so requirements/vehicle.txt bounds its version.
        writer: Any = self._writer
        self._is_intact = False
        if self.is_ros1:
            writer.write_chunk(writer.chunks[-1])
            writer.bio.flush()
        elif writer.storage_plugin is rosbag2.StoragePlugin.SQLITE3:
            writer.storage.conn.commit()
        else:
            if writer.storage.chunk.msgs:
                writer.storage.close_chunk()
            writer.storage.bio.flush()
        self._is_intact = True

    def close(self) -> None:
        """Finalise the bag. After a failed write, omit the index and metadata, which would overcount."""
        try:
            if self._is_intact:
                self._writer.close()
        finally:
            with suppress(OSError, sqlite3.Error):
                self._writer.abort()  # no effect after `close`

    def _add_connection(self, topic: Topic) -> Connection:
        """Add a connection for `topic`, or return the existing one with the same name and message type."""
        for connection in self._writer.connections:
            if (connection.topic, connection.msgtype) == (topic.name, topic.type):
                return connection
        definition, type_hash = get_definition_and_hash(topic)
        if isinstance(self._writer, rosbag1.Writer):
            latching = int(topic.qos == ros1.LATCHING_QOS)
            return self._writer.add_connection(
                topic.name, topic.type, msgdef=definition, md5sum=type_hash, latching=latching
            )
        qos_profiles = []
        with suppress(rosbag2.ReaderError, KeyError, TypeError):  # a player then uses its default QoS
            qos_profiles = parse_qos(topic.qos)
        return self._writer.add_connection(
            topic.name,
            topic.type,
            msgdef=definition,
            rihs01=type_hash,
            serialization_format=topic.encoding,
            offered_qos_profiles=qos_profiles,
        )


@contextmanager
def open_bag_writer(path: Path, storage: StorageFormat, custom_data: dict[str, str]) -> Iterator[BagWriter]:
    """Create a bag. It is closed even if the block raises, and removed if it has no messages.

    Args:
        path: A single file if it has the suffix of `storage`, and otherwise a bag directory.
        storage: The storage format.
        custom_data: Key-value pairs for the metadata of a ROS 2 bag.

    Raises:
        InputError: The bag cannot be written.
    """
    is_single_ros2_file = storage is not ros1 and path.suffix.lower() == storage.SUFFIX
    active_path = path.with_name(f"{path.name}.active") if is_single_ros2_file else path
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        writer = _open_rosbags_writer(active_path, storage, custom_data)
        if is_single_ros2_file:  # `close` stores this name inside the file
            writer.storage.path = active_path / path.name  # type: ignore[union-attr]
        try:
            with add_path_to_os_errors(path), closing(BagWriter(writer)) as bag_writer:
                yield bag_writer
        finally:
            if is_single_ros2_file and writer.connections:
                (active_path / f"{active_path.name}{storage.SUFFIX}").rename(path)
            if storage is ros1 and not writer.connections:
                active_path.unlink()
            elif is_single_ros2_file or not writer.connections:
                shutil.rmtree(active_path)
    except (rosbag1.WriterError, rosbag2.WriterError, sqlite3.Error) as error:
        raise InputError(f"cannot write {path}: {error}") from error


def _open_rosbags_writer(
    path: Path, storage: StorageFormat, custom_data: dict[str, str]
) -> rosbag1.Writer | rosbag2.Writer:
    writer: rosbag1.Writer | rosbag2.Writer
    if storage is ros1:
        writer = rosbag1.Writer(path)
    else:
        plugin = rosbag2.StoragePlugin.MCAP if storage is mcap else rosbag2.StoragePlugin.SQLITE3
        writer = rosbag2.Writer(path, version=_METADATA_VERSION, storage_plugin=plugin)
        for key, value in custom_data.items():
            writer.set_custom_data(key, value)
    writer.open()
    return writer
