"""JSON label files, with line numbers for error messages."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.datasets.labels import read_items, read_text

_SEPARATOR_PATTERN = re.compile(r"[\s,]*")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class _EntryLocation:
    """The location of a list entry, formatted as "file:line: key[index]". The line is computed lazily."""

    path: Path
    key: str
    index: int
    get_line_numbers: Callable[[], list[int]]

    def __str__(self) -> str:
        line_suffix = "".join(f":{line}" for line in self.get_line_numbers()[self.index : self.index + 1])
        return f"{self.path}{line_suffix}: {self.key or 'entry'}[{self.index}]"


class JsonLabelFile:
    """A parsed JSON label file. `content` is its top-level value."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._text = read_text(path)
        try:
            self.content = json.loads(self._text)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}:{error.lineno}: not valid JSON: {error.msg}") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: not a label file: {error}") from error

    def read_list(self, key: str, parse_entry: Callable[[Any, object], _Result]) -> list[_Result]:
        """Parse every entry of a list.

        Args:
            key: The list's top-level key, or "" if the top-level value is the list.
            parse_entry: Called with each entry and its location.

        Raises:
            InputError: The list is missing, or `parse_entry` met a missing key or a value of the wrong
                type. The message includes the entry's location.
        """
        entries = self.content.get(key) if key and isinstance(self.content, dict) else self.content
        if not isinstance(entries, list) or (key and entries is self.content):
            raise InputError(f"{self.path}: not a label file: expected a list of {key or 'images'}")
        get_line_numbers = cache(lambda: self._find_line_numbers(key))

        def read_entry(index: int) -> _Result:
            location = _EntryLocation(self.path, key, index, get_line_numbers)
            try:
                return parse_entry(entries[index], location)
            except InputError:
                raise
            except KeyError as error:
                raise InputError(f"{location}: the key {error} is missing") from error
            except (TypeError, ValueError, AttributeError) as error:
                raise InputError(f"{location}: malformed ({error})") from error

        return read_items(range(len(entries)), read_entry)

    def _find_line_numbers(self, key: str) -> list[int]:
        """Return the number of the first line of each entry of the list `key`."""
        text, decoder = self._text, json.JSONDecoder()
        list_start = re.search(rf'"{key}"\s*:\s*\[' if key else r"\[", text)
        line_numbers, line_number, previous_start = [], 1, 0
        offset = list_start.end() if list_start else len(text)
        while separator := _SEPARATOR_PATTERN.match(text, offset):
            entry_start = separator.end()
            if text[entry_start : entry_start + 1] in ("]", ""):
                break
            line_number += text.count("\n", previous_start, entry_start)
            line_numbers.append(line_number)
            previous_start, offset = entry_start, decoder.raw_decode(text, entry_start)[1]
        return line_numbers
