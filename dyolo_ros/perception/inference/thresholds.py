"""The score thresholds of each class."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.errors import InputError


class ScoreThresholds(NamedTuple):
    """Two read-only thresholds per class. Both are infinite for a class that is disabled."""

    reported: NDArray[np.float32]
    candidate: NDArray[np.float32]  # at most `reported`: a box between the two is only for the tracker


@lru_cache
def build_thresholds(
    class_names: tuple[str, ...],
    min_score: float,
    *,
    class_min_scores: tuple[tuple[str, float], ...] = (),
    classes: tuple[str, ...] = (),
    candidate_score: float = 1.0,
) -> ScoreThresholds:
    """Return the thresholds for each of `class_names`.

    Args:
        class_names: All of the model's classes.
        min_score: The threshold of a class that is not in `class_min_scores`.
        class_min_scores: Pairs of a class name and its threshold.
        classes: The enabled classes. Empty means all.
        candidate_score: The upper limit of the candidate thresholds.
    """
    overrides = dict(class_min_scores)
    scores = np.array([overrides.get(name, min_score) for name in class_names], np.float32)
    thresholds = np.array([scores, np.minimum(scores, np.float32(candidate_score))])
    thresholds[:, [bool(classes) and name not in classes for name in class_names]] = np.inf
    thresholds.flags.writeable = False
    return ScoreThresholds(*thresholds)


def validate_class_names(setting_name: str, names: Iterable[str], class_names: Sequence[str]) -> None:
    """Raise `InputError` if one of `names`, from the setting `setting_name`, is not in `class_names`."""
    if unknown_names := [name for name in names if name not in class_names]:
        raise InputError(
            f"the model has no class {unknown_names[0]!r}: {setting_name} must be among "
            + ", ".join(class_names)
        )


def parse_class_min_scores(value: Mapping[str, float] | Sequence[str] | str) -> dict[str, float]:
    """Validate a mapping, or entries such as "person=0.4" in a sequence or a comma-separated string.

    Raises:
        InputError: An entry is malformed or repeated, or a score is not from 0 to 1.
    """
    if isinstance(value, Mapping):
        value = [f"{name}={score}" for name, score in value.items()]
    scores: dict[str, float] = {}
    for entry in filter(str.strip, value.split(",") if isinstance(value, str) else value):
        match = re.fullmatch(r"\s*(\S.*?)\s*=\s*(\d*\.?\d+(?:e-\d+)?)\s*", entry)
        if not match or not 0 <= float(match[2]) <= 1:
            raise InputError(f"class_min_scores expects CLASS=SCORE with a score from 0 to 1, got {entry!r}")
        if match[1] in scores:
            raise InputError(f"class_min_scores must name each class once, got {match[1]!r} twice")
        scores[match[1]] = float(match[2])
    return scores
