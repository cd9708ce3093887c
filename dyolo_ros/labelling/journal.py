"""The progress of a labelling run, stored in its output directory so that the run can resume."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from dyolo_ros.errors import InputError

_FILE_NAME = ".progress.sqlite"
_FORMAT_VERSION = 1


class Journal:
    """JSON values by section and key. Each write is atomic. Create it with `open_journal`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def get_value(self, section: str, key: str) -> Any:
        """Return the stored value, or None."""
        query = "SELECT value FROM entries WHERE section = ? AND key = ?"
        row = self._database.execute(query, (section, json.dumps(key))).fetchone()
        return json.loads(row[0]) if row else None

    def set_value(self, section: str, key: str, value: Any) -> None:
        row = section, json.dumps(key), json.dumps(value)
        self._database.execute("REPLACE INTO entries VALUES (?, ?, ?)", row)

    def read_values(self, section: str) -> Iterator[Any]:
        """Yield the values of `section`, ordered by key."""
        query = "SELECT value FROM entries WHERE section = ? ORDER BY key"
        return (json.loads(value) for (value,) in self._database.execute(query, (section,)))


@contextmanager
def open_journal(directory: Path, settings: dict[str, Any]) -> Iterator[Journal]:
    """Open the journal in `directory`, and lock it against other processes.

    Raises:
        InputError: `directory` has other content, or a run with other `settings`, or cannot be written.
    """
    path, settings = directory / _FILE_NAME, {"format version": _FORMAT_VERSION, **settings}
    directory.mkdir(parents=True, exist_ok=True)
    if not path.exists() and any(not entry.name.startswith(".") for entry in directory.iterdir()):
        raise InputError(f"{directory} is not empty, and is never overwritten: specify another --out")
    try:
        with closing(sqlite3.connect(path, timeout=0, isolation_level=None)) as database:
            database.executescript(
                "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
                "CREATE TABLE IF NOT EXISTS entries (section, key, value, PRIMARY KEY (section, key))"
            )
            journal = Journal(database)
            stored_settings = journal.get_value("run", "settings") or settings
            if differences := [key for key in settings if settings[key] != stored_settings.get(key)]:
                raise InputError(
                    f"{directory} holds a run that differs in {', '.join(differences)}: specify another --out"
                )
            journal.set_value("run", "settings", settings)
            yield journal
    except sqlite3.Error as error:
        raise InputError(f"cannot write {path}: {error}") from error
