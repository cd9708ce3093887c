"""Prefetching, which overlaps decoding of the next frame with processing of the current one."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")


def prefetch_items(items: Iterable[_Item]) -> Iterator[_Item]:
    """Yield `items` in order, while a background thread produces the next item.

    An exception from `items` is raised after all preceding items have been yielded.
    """
    wrapped_items = ([item] for item in items)  # an empty list is the sentinel, so any item value is valid
    with ThreadPoolExecutor(1) as executor:
        future = executor.submit(lambda: next(wrapped_items, []))
        while wrapped_item := future.result():
            future = executor.submit(lambda: next(wrapped_items, []))
            yield wrapped_item[0]
