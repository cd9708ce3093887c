"""The settings of a `Pipeline` that may change between frames, and their validation."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

from dyolo_ros.choices import Dehaze
from dyolo_ros.errors import InputError
from dyolo_ros.model_files.metadata import Metadata
from dyolo_ros.perception.inference.thresholds import (
    ScoreThresholds,
    build_thresholds,
    parse_class_min_scores,
    validate_class_names,
)

_DEHAZE_HYSTERESIS = 0.05  # added to the visibility threshold while dehazing is active


class DetectionSettings:
    """The base class of `Pipeline`, which describes the arguments. An invalid value raises `InputError`."""

    def __init__(
        self,
        metadata: Metadata,
        *,
        min_score: float | None,
        class_min_scores: Mapping[str, float] | Sequence[str] | str,
        classes: Sequence[str],
        dehaze: str,
    ) -> None:
        self.class_names, self._dehaze_threshold = metadata.class_names, metadata.dehaze_up_to
        self.min_score = metadata.min_score if min_score is None else min_score
        self.class_min_scores = class_min_scores
        self.classes = classes
        self.dehaze = dehaze

    @property
    def min_score(self) -> float:
        return self._min_score

    @min_score.setter
    def min_score(self, value: float) -> None:
        if not 0 <= value <= 1:
            raise InputError(f"min_score must be from 0 to 1, got {value}")
        self._min_score = float(value)

    @property
    def dehaze(self) -> str:
        return self._dehaze_mode.value

    @dehaze.setter
    def dehaze(self, value: str) -> None:
        self._dehaze_mode = Dehaze.parse(value)

    @property
    def classes(self) -> Sequence[str]:
        return self._classes or self.class_names

    @classes.setter
    def classes(self, names: Sequence[str]) -> None:
        validate_class_names("classes", names, self.class_names)
        self._classes = tuple(name for name in self.class_names if name in names)

    @property
    def class_min_scores(self) -> Mapping[str, float]:
        return MappingProxyType(dict(self._class_min_scores))

    @class_min_scores.setter
    def class_min_scores(self, value: Mapping[str, float] | Sequence[str] | str) -> None:
        scores = parse_class_min_scores(value)
        validate_class_names("class_min_scores", scores, self.class_names)
        self._class_min_scores = tuple(scores.items())

    @property
    def lowest_min_score(self) -> float:
        """The lowest threshold among the classes."""
        return min(self.class_min_scores.get(name, self.min_score) for name in self.class_names)

    def _get_thresholds(self, min_score: float | None, candidate_score: float = 1.0) -> ScoreThresholds:
        return build_thresholds(
            self.class_names,
            self.min_score if min_score is None else min_score,
            class_min_scores=self._class_min_scores if min_score is None else (),
            classes=self._classes,
            candidate_score=candidate_score,
        )

    def _should_dehaze(self, visibility: float, *, was_dehazing: bool) -> bool:
        if self._dehaze_mode is not Dehaze.AUTO:
            return self._dehaze_mode is Dehaze.ALWAYS
        threshold = self._dehaze_threshold
        return threshold > 0 and visibility <= threshold + _DEHAZE_HYSTERESIS * was_dehazing
