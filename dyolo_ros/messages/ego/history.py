"""The recent samples of a stamped signal, for lookups at the stamp of a frame."""

from bisect import bisect_right
from operator import itemgetter
from typing import Generic, TypeVar

ValueT = TypeVar("ValueT")

HISTORY_SECONDS = 3.0
MAX_TIME_OFFSET_SECONDS = 0.25  # from a requested stamp to the nearest sample
_MAX_SAMPLE_COUNT = 3000
_get_stamp = itemgetter(0)


class StampedHistory(Generic[ValueT]):
    """Samples in stamp order. One thread may add samples while others read: `samples` is never mutated."""

    def __init__(self) -> None:
        self.samples: tuple[tuple[float, ValueT], ...] = ()

    def add_sample(self, stamp: float, value: ValueT) -> None:
        """Insert `value`, and discard samples over `HISTORY_SECONDS` from `stamp`, as after a clock jump."""
        samples = self.samples[-_MAX_SAMPLE_COUNT:]
        start, index, end = (
            bisect_right(samples, stamp + offset, key=_get_stamp)
            for offset in (-HISTORY_SECONDS, 0, HISTORY_SECONDS)
        )
        self.samples = (*samples[start:index], (stamp, value), *samples[index:end])

    def find_interval(self, stamp: float) -> tuple[ValueT, ValueT, float] | None:
        """Return two values and the fraction of the way between them at `stamp`.

        The fraction is above 1 after the newest sample. The result is None if no sample is within
        `MAX_TIME_OFFSET_SECONDS` of `stamp`.
        """
        samples = self.samples
        index = bisect_right(samples, stamp, key=_get_stamp)
        neighbours = samples[max(index - 1, 0) : index + 1]
        if not any(abs(stamp - sample[0]) <= MAX_TIME_OFFSET_SECONDS for sample in neighbours):
            return None
        start, end = neighbours[0], neighbours[-1]
        if index == len(samples):
            # An interval that is shorter than the extrapolation would amplify the samples' noise.
            start_index = bisect_right(samples, end[0] - (stamp - end[0]), key=_get_stamp) - 1
            start = samples[start_index] if start_index >= 0 else end
        return start[1], end[1], (stamp - start[0]) / (end[0] - start[0]) if end[0] > start[0] else 0.0
