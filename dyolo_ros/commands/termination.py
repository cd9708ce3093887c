"""Deferred handling of termination signals, so that a command can write its partial results."""

import signal
from collections.abc import Iterable, Iterator
from types import FrameType
from typing import Any, TypeVar

_TERMINATION_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_Item = TypeVar("_Item")


class TerminationRequest(BaseException):
    """A termination signal was received. `exit_code` follows the shell's convention."""

    def __init__(self, signal_number: int) -> None:
        self.exit_code = 128 + signal_number


class DeferredTermination:
    """A context manager that records `signal_numbers`, so that they interrupt no write.

    A recorded signal raises `TerminationRequest` in `raise_if_requested`, or else when the context exits.
    """

    def __init__(self, signal_numbers: Iterable[int] = _TERMINATION_SIGNALS) -> None:
        self._signal_numbers = signal_numbers
        self._signal_number: int | None = None
        self._previous_handlers: dict[int, Any] = {}

    @property
    def is_requested(self) -> bool:
        return self._signal_number is not None

    def raise_if_requested(self) -> None:
        if self._signal_number:
            raise TerminationRequest(self._signal_number)

    def iterate_items(self, items: Iterable[_Item]) -> Iterator[_Item]:
        """Yield `items`, and call `raise_if_requested` after each."""
        for item in items:
            yield item
            self.raise_if_requested()

    def truncate_items(self, items: Iterable[_Item]) -> Iterator[_Item]:
        """Yield `items`, and stop without an exception after the item during which a signal is recorded."""
        for item in items:
            yield item
            if self.is_requested:
                return

    def __enter__(self) -> "DeferredTermination":
        self._previous_handlers = {
            signal_number: signal.signal(signal_number, self._record_signal)
            for signal_number in self._signal_numbers
            if signal.getsignal(signal_number) != signal.SIG_IGN
        }
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> None:
        for signal_number, handler in self._previous_handlers.items():
            signal.signal(signal_number, handler)
        if exception_type is None:
            self.raise_if_requested()

    def _record_signal(self, signal_number: int, _frame: FrameType | None) -> None:
        self._signal_number = self._signal_number or signal_number
