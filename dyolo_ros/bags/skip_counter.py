"""Counting of frames without a result, which must never be reported as frames without objects."""

import logging
from dataclasses import dataclass

from dyolo_ros.errors import BlankFrameError, FrameError, MissingKeyframeError

_MAX_WARNING_COUNT = 10

logger = logging.getLogger(__name__)


@dataclass
class SkipCounter:
    """The number of skipped frames by cause. The field names are keys of `dyolo eval --json`."""

    blank: int = 0
    unreadable: int = 0
    before_keyframe: int = 0  # video packets before the first keyframe of a recording

    def record_error(self, location: str, error: FrameError) -> None:
        """Count the frame at `location`, and log `error` for the first `_MAX_WARNING_COUNT` frames."""
        if isinstance(error, MissingKeyframeError):
            self.before_keyframe += 1
            return
        if isinstance(error, BlankFrameError):
            self.blank += 1
        else:
            self.unreadable += 1
        if self.blank + self.unreadable <= _MAX_WARNING_COUNT:
            logger.warning("%s: %s", location, str(error).removeprefix(f"{location}: "))

    def __bool__(self) -> bool:
        return bool(self.blank or self.unreadable or self.before_keyframe)

    def __str__(self) -> str:
        suffix = f", {self.before_keyframe} before the first keyframe" if self.before_keyframe else ""
        return f"frames without a result: {self.blank} blank, {self.unreadable} unreadable{suffix}"
