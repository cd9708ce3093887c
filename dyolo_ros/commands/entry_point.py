"""Logging setup and error handling for the process of any of the project's command lines."""

import logging
import os
import sys

import typer

from dyolo_ros.commands.console import print_error, print_stderr
from dyolo_ros.commands.termination import TerminationRequest
from dyolo_ros.errors import DyoloError

# The commands report decoding errors themselves.
_SILENT_OPENCV_ENVIRONMENT = {"OPENCV_LOG_LEVEL": "SILENT", "OPENCV_FFMPEG_LOGLEVEL": "-8"}


class _LevelPrefixFormatter(logging.Formatter):
    """Prefixes records from level WARNING up with the level name, as in "warning: "."""

    def format(self, record: logging.LogRecord) -> str:
        message = super().format(record)
        return f"{record.levelname.lower()}: {message}" if record.levelno >= logging.WARNING else message


class _StderrHandler(logging.Handler):
    """Writes to the current `sys.stderr`, unlike `StreamHandler`, which binds its stream once."""

    def emit(self, record: logging.LogRecord) -> None:
        print_stderr(self.format(record))


def configure_logger(name: str) -> None:
    """Send the records of the logger `name` to stderr, from level INFO up."""
    handler = _StderrHandler()
    handler.setFormatter(_LevelPrefixFormatter())
    logger = logging.getLogger(name)
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)


def run_application(app: typer.Typer) -> None:
    """Run `app` and exit. A usage error, `DyoloError` or `OSError` prints one line and exits non-zero."""
    for name, value in _SILENT_OPENCV_ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    configure_logger("dyolo_ros")
    try:
        sys.exit(app(standalone_mode=False))
    except typer.TyperException as error:
        print_stderr(f"error: {error.format_message()}")
        sys.exit(error.exit_code)
    except TerminationRequest as request:
        print_stderr("interrupted: the results so far are written")
        sys.exit(request.exit_code)
    except (DyoloError, OSError) as error:
        print_error(error)  # not logged, since `dyolo node` replaces the logger's handler
        sys.exit(1)
