"""Reader for rosbag2's SQLite files, in every schema version."""

import errno
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import apsw

from dyolo_ros.bags.storage.records import BagMessage, CorruptBagError, Topic

SUFFIX = ".db3"
MAGIC = b"SQLite format 3\0"

_SYSTEM_ERRORS = (apsw.IOError, apsw.CantOpenError, apsw.BusyError, apsw.NoMemError)  # not corruption
_OPTIONAL_TOPIC_COLUMNS = ("type_description_hash", "offered_qos_profiles")  # absent in older schemas


def read_message_counts(path: Path) -> Counter[Topic] | None:
    with _open_database(path) as database:
        topics = _read_topics(database)
        message_counts: Counter[Topic] = Counter()
        for topic_id, message_count in database.execute(
            "SELECT topic_id, count(*) FROM messages GROUP BY topic_id"
        ):
            if topic_id in topics:
                message_counts[topics[topic_id]] += message_count
        return message_counts


def read_messages(path: Path, topic_names: Collection[str] | None) -> Iterator[BagMessage]:
    with _open_database(path) as database:
        topics = {
            topic_id: topic
            for topic_id, topic in _read_topics(database).items()
            if topic_names is None or topic.name in topic_names
        }
        placeholders = ",".join("?" * len(topics))
        columns = "id, topic_id, timestamp, typeof(data)"
        query = f"SELECT {columns} FROM messages WHERE topic_id IN ({placeholders}) ORDER BY id"
        for row_id, topic_id, log_time_ns, data_type in database.execute(query, tuple(topics)):
            if not (isinstance(row_id, int) and isinstance(log_time_ns, int) and data_type == "blob"):
                raise CorruptBagError(
                    "expected a message row with an integer id, an integer timestamp and a blob, "
                    f"got {type(row_id).__name__}, {type(log_time_ns).__name__} and {data_type}"
                )
            # SELECT would copy the data twice.
            with database.blob_open("main", "messages", "data", row_id, False) as blob:
                data = blob.read()
            yield BagMessage(topics[topic_id], log_time_ns, data)


@contextmanager
def _open_database(path: Path) -> Iterator[apsw.Connection]:
    """Open `path` read-only, with the write-ahead log in which a killed recorder leaves its last messages."""
    wal_path = Path(f"{path}-wal")
    mode = "mode=ro" if wal_path.is_file() and wal_path.stat().st_size else "immutable=1"
    flags = apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI
    try:
        with closing(apsw.Connection(f"{path.absolute().as_uri()}?{mode}", flags=flags)) as database:
            database.execute("PRAGMA writable_schema = ON")  # accepts a file shorter than its header declares
            yield database
    except apsw.Error as error:
        is_short_read = getattr(error, "extendedresult", None) == apsw.SQLITE_IOERR_SHORT_READ
        if isinstance(error, _SYSTEM_ERRORS) and not is_short_read:
            raise OSError(errno.EIO, str(error), str(path)) from error
        with path.open("rb") as file:  # SQLite reports EIO as corruption; a plain read raises it as OSError
            while file.read(1 << 20):
                pass
        raise


def _read_topics(database: apsw.Connection) -> dict[int, Topic]:
    definitions = {}
    if _read_column_names(database, "message_definitions"):
        query = "SELECT topic_type, encoded_message_definition FROM message_definitions"
        definitions = {message_type: str(text) for message_type, text in database.execute(query)}
    column_names = _read_column_names(database, "topics")
    optional_columns = ", ".join(name if name in column_names else "''" for name in _OPTIONAL_TOPIC_COLUMNS)
    rows = database.execute(f"SELECT id, name, type, serialization_format, {optional_columns} FROM topics")
    return {
        topic_id: Topic(
            *map(str, (name, message_type, encoding, definitions.get(message_type, ""), type_hash, qos))
        )
        for topic_id, name, message_type, encoding, type_hash, qos in rows
    }


def _read_column_names(database: apsw.Connection, table: str) -> list[object]:
    return [column[1] for column in database.execute(f"PRAGMA table_info({table})")]
