"""A time limit for one pass over the sources, which every source shares in proportion to its frames."""

import math
import time

_START_UP_FRACTION = 0.1  # of the limit, available to the first source for compiling the model


class TimeLimit:
    """Starts on construction, and ends after `seconds`."""

    def __init__(self, seconds: float = math.inf) -> None:
        self._seconds, self._start_time = seconds, time.monotonic()

    @property
    def remaining_seconds(self) -> float:
        return max(0, self._seconds - (time.monotonic() - self._start_time))

    def is_exceeded(self, frame_count: int, total_count: int) -> bool:
        """Return whether the time for the first `frame_count` of `total_count` frames has elapsed."""
        fraction = _START_UP_FRACTION + (1 - _START_UP_FRACTION) * frame_count / max(1, total_count)
        return time.monotonic() - self._start_time >= fraction * self._seconds
