"""Detection of frozen and stale frames: repeated buffers and old stamps."""

from collections import deque
from dataclasses import replace

from dyolo_ros.imaging.image import Image
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.visibility.estimation import Condition

FROZEN_FRAME_COUNT = 3  # identical frames in a row; frame rate conversion alone can produce two
MAX_AGE_SECONDS = 1.0
_MAX_BUFFER_COUNT = 32  # the most buffers that a V4L2 driver allocates by default
_SAMPLED_ROW_COUNT = 24
_VISIBILITY_FACTOR = 0.25  # for a frozen or stale frame


class FreshnessMonitor:
    """Compares each frame of one camera with the previous `_MAX_BUFFER_COUNT` frames, and checks its age."""

    def __init__(self) -> None:
        self._recent_samples: deque[bytes] = deque(maxlen=_MAX_BUFFER_COUNT)
        self._repeat_count = 0

    def check_frame(self, image: Image, age_seconds: float, detections: Detections) -> Detections:
        """Record `image`. Return `detections`, with a lower visibility if the frame is frozen or stale.

        Args:
            image: The frame. Sensor noise changes every row, so only a few rows are compared.
            age_seconds: The receiver's time minus the frame's stamp. A stamp in the future is also stale,
                because the real age is then unknown.
            detections: The frame's result.
        """
        # Comparing the bytes is ten times faster than hashing them.
        sample = image[:: max(1, len(image) // _SAMPLED_ROW_COUNT)].tobytes()
        self._repeat_count = self._repeat_count + 1 if sample in self._recent_samples else 0
        self._recent_samples.append(sample)
        is_frozen = self._repeat_count >= FROZEN_FRAME_COUNT - 1
        if not is_frozen and abs(age_seconds) <= MAX_AGE_SECONDS:
            return detections
        return replace(
            detections,
            condition=Condition.FROZEN if is_frozen else Condition.STALE,
            visibility=detections.visibility * _VISIBILITY_FACTOR,
        )
