"""Data echoing (Choi et al., 2019): several steps per loaded batch, if loading is the bottleneck."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from dyolo_ros.errors import DyoloError
from dyolo_training.data.batch import DetectorBatch

_REPEAT_DELAY = 12  # loaded batches between two uses of the same one


@dataclass
class EchoingLoader:
    """Yields each batch of `loader` `use_count` times, mirrored every second time."""

    loader: Iterable[DetectorBatch | DyoloError]
    use_count: int

    def __iter__(self) -> Iterator[DetectorBatch | DyoloError]:
        history: deque[DetectorBatch] = deque(maxlen=_REPEAT_DELAY * (self.use_count - 1))
        for batch in self.loader:
            yield batch
            if isinstance(batch, DyoloError):
                return
            for repeat_index, age in enumerate(range(_REPEAT_DELAY, len(history) + 1, _REPEAT_DELAY)):
                yield history[-age].repeat(mirrored=repeat_index % 2 == 0)
            history.append(batch)
