"""Detection of lost video packets from their stamps, where the bitstream cannot show the loss."""

import statistics
from collections import deque

_MIN_FRAME_NUM_MODULUS = 16
_MIN_INTERVAL_COUNT = 3  # to estimate the frame period


class StampGapDetector:
    """Finds gaps after which a stream's frame counter could have its expected value by coincidence.

    The counter restarts at each keyframe, and wraps around. A gap that allows neither is not reported:
    the camera skipped a frame before encoding, or the bitstream shows the loss.
    """

    def __init__(self) -> None:
        self._intervals: deque[float] = deque(maxlen=15)
        self._previous_stamp: float | None = None
        self._keyframe_interval = 0  # in frames; 0 until two keyframes have arrived
        self._frames_since_keyframe: int | None = None

    def detect_gap(self, stamp: float, *, is_keyframe: bool) -> bool:
        """Record a packet with `stamp` in seconds, and return whether it follows such a gap."""
        interval = 0.0 if self._previous_stamp is None else stamp - self._previous_stamp
        self._previous_stamp = stamp
        missing_count = 0
        if len(self._intervals) >= _MIN_INTERVAL_COUNT:
            missing_count = max(0, round(interval / statistics.median(self._intervals)) - 1)
        if interval > 0:
            self._intervals.append(interval)
        spans_keyframe = False
        if self._frames_since_keyframe is not None:
            self._frames_since_keyframe += 1
            spans_keyframe = 0 <= self._keyframe_interval - self._frames_since_keyframe < missing_count
        if is_keyframe:
            self._keyframe_interval = self._frames_since_keyframe or self._keyframe_interval
            self._frames_since_keyframe = 0
        return interval < 0 or spans_keyframe or missing_count >= _MIN_FRAME_NUM_MODULUS

    def discard_keyframe_count(self) -> None:
        """Stop counting until the next keyframe. After a loss, the count is not the keyframe interval."""
        self._frames_since_keyframe = None
