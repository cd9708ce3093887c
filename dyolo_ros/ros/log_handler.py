"""A logging handler that forwards the package's records to the node's ROS logger."""

import logging
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from dyolo_ros.errors import DyoloError

_THROTTLE_WINDOW_SECONDS = 10.0
_MAX_MESSAGES_PER_WINDOW = 20


class _ThrottleKey(NamedTuple):
    """The records that share a rate limit."""

    level: int
    format_string: str
    topic: str  # the record's first argument if that is a topic name, or else empty

    @classmethod
    def from_record(cls, record: logging.LogRecord) -> "_ThrottleKey":
        first_argument = record.args[0] if isinstance(record.args, tuple) and record.args else None
        is_topic = isinstance(first_argument, str) and first_argument.startswith("/")
        return cls(record.levelno, str(record.msg), str(first_argument) if is_topic else "")


@dataclass
class _ThrottleWindow:
    start_time: float
    emitted_messages: set[str] = field(default_factory=set)
    suppressed_count: int = 0
    last_suppressed_message: str = ""


class RosLogHandler(logging.Handler):
    """Forwards records to a ROS logger, and so to /rosout.

    Messages are deduplicated and rate-limited, so that an error on every frame does not fill the log. The
    limit applies per level, format string and camera, so one error never hides another. The number of
    suppressed messages is logged by `close_expired_windows`.

    A record's traceback is omitted if its exception is a DyoloError, whose message states the cause.
    """

    def __init__(self, ros_logger: Any) -> None:
        super().__init__()
        self._ros_logger = ros_logger
        self._windows: dict[_ThrottleKey, _ThrottleWindow] = {}

    def attach_to_package_logger(self) -> None:
        """Make this the only handler of the `dyolo_ros` logger, at level INFO."""
        logger = logging.getLogger("dyolo_ros")
        logger.handlers, logger.propagate = [self], False
        logger.setLevel(logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        self.close_expired_windows(record.created)
        message = record.getMessage()
        window = self._windows.setdefault(_ThrottleKey.from_record(record), _ThrottleWindow(record.created))
        if message in window.emitted_messages or len(window.emitted_messages) >= _MAX_MESSAGES_PER_WINDOW:
            window.suppressed_count += 1
            window.last_suppressed_message = message
            return
        window.emitted_messages.add(message)
        is_expected = record.exc_info and isinstance(record.exc_info[1], DyoloError)
        self._forward_message(record.levelno, message if is_expected else self.format(record))

    def close_expired_windows(self, now: float) -> None:
        """Log the suppressed message count of each window that has ended at `now`, from `time.time`."""
        assert self.lock
        with self.lock:
            for key, window in list(self._windows.items()):
                if abs(now - window.start_time) < _THROTTLE_WINDOW_SECONDS:
                    continue
                del self._windows[key]
                if window.suppressed_count:
                    prefix = f"Suppressed {window.suppressed_count} earlier message(s) like:"
                    self._forward_message(key.level, f"{prefix} {window.last_suppressed_message}")

    def _forward_message(self, level: int, message: str) -> None:
        # rclpy allows only one severity per call site.
        if level >= logging.ERROR:
            self._ros_logger.error(message)
        elif level >= logging.WARNING:
            self._ros_logger.warning(message)
        else:
            self._ros_logger.info(message)
