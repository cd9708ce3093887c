"""Console output: messages and progress bars on stderr, results on stdout."""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


def print_stderr(message: str) -> None:
    print(message, file=sys.stderr)  # resolved on each call, since a progress bar redirects sys.stderr


def print_error(error: Exception) -> None:
    """Print `error` to stderr as a single line."""
    message = str(error)
    if isinstance(error, OSError) and error.filename:
        message = f"{error.filename}: {error.strerror}"
    print_stderr(f"error: {' '.join(message.splitlines())}")


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun`, in the plural unless `count` is 1."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def format_class_counts(class_counts: Counter[str]) -> str:
    """Return the number of detections of each class, in descending order."""
    return ", ".join(f"{name} {count}" for name, count in class_counts.most_common()) or "nothing found"


def create_progress_bar() -> "Progress":
    """Create a progress bar that is disabled unless stderr is a terminal. Descriptions are plain text."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    )


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], *, title: str | None = None) -> None:
    """Print `rows` of plain text to stdout. Long cells are wrapped, never truncated."""
    from rich.box import SIMPLE_HEAD
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(*(Column(name, overflow="fold") for name in header), title=title, box=SIMPLE_HEAD)
    for row in rows:
        table.add_row(*row)
    width = None if sys.stdout.isatty() else 200
    Console(markup=False, emoji=False, highlight=False, width=width).print(table)
