"""The mapping from dataset classes and model classes to the classes that are scored."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.datasets.dataset import Dataset, LabelledImage
from dyolo_ros.model_files.class_names import normalise_class_name
from dyolo_ros.perception.detections import Detections

_MAX_LISTED_NAMES = 12


class ClassMapping:
    """Restricts scoring to the labelled classes that every model detects, so that means are comparable.

    Args:
        dataset: The ground truth.
        model_class_names: The class names of each model, by model name.
        aliases: New class names by old name, applied to both labels and detections.
        ignored_classes: Classes whose boxes become ignore regions for every class.

    Attributes:
        classes: The names of the scored classes.
        notes: Warnings that name each class that is not scored.
    """

    def __init__(
        self,
        dataset: Dataset,
        model_class_names: Mapping[str, Sequence[str]],
        aliases: Mapping[str, str],
        ignored_classes: Sequence[str],
    ) -> None:
        self._aliases = {
            normalise_class_name(old_name): normalise_class_name(new_name)
            for old_name, new_name in aliases.items()
        }
        self._ignored_classes = set(map(self._map_name, ignored_classes))
        self._mapped_names = {
            tuple(names): tuple(map(self._map_name, names)) for names in model_class_names.values()
        }
        classes_by_model = {
            model: self._mapped_names[tuple(names)] for model, names in model_class_names.items()
        }
        valid_names = {
            normalise_class_name(name)
            for names in (dataset.classes, *model_class_names.values())
            for name in names
        } | set(self._aliases.values())
        if unknown_names := (self._aliases.keys() | self._ignored_classes) - valid_names:
            raise InputError(
                "--alias and --ignore must name a class of the labels or of a model, "
                f"got {min(unknown_names)!r}"
            )

        labelled_classes = [
            name
            for name in dict.fromkeys(map(self._map_name, dataset.classes))
            if name not in self._ignored_classes
        ]
        self.classes = [
            name for name in labelled_classes if all(name in names for names in classes_by_model.values())
        ]
        if not self.classes:
            model_descriptions = "; ".join(
                f"{model} has {_format_names(names)}" for model, names in classes_by_model.items()
            )
            raise InputError(
                f"no class is shared: the labels have {_format_names(labelled_classes)}; "
                f"{model_descriptions}; see --alias"
            )
        self.notes = self._describe_unscored_classes(dataset, labelled_classes, classes_by_model)

    def map_labels(self, image: LabelledImage) -> LabelledImage:
        """Keep the scored boxes of `image`, and repeat an ignored class's boxes for each scored class."""
        rows = [
            (index, scored_class, name in self._ignored_classes or bool(image.ignored[index]))
            for index, name in enumerate(map(self._map_name, image.names))
            for scored_class in self.classes
            if name == scored_class or name in self._ignored_classes
        ]
        xyxy, ignored = image.xyxy[[row[0] for row in rows]], np.array([row[2] for row in rows], bool)
        return LabelledImage(image.path, xyxy, tuple(row[1] for row in rows), ignored)

    def map_detections(self, detections: Detections) -> Detections:
        """Rename the classes of `detections`, and drop the detections of classes that are not scored."""
        names = self._mapped_names[detections.class_names]
        return replace(detections, class_names=names)[np.isin(names, self.classes)[detections.class_ids]]

    def _map_name(self, name: str) -> str:
        return self._aliases.get(normalise_class_name(name), normalise_class_name(name))

    def _describe_unscored_classes(
        self, dataset: Dataset, labelled_classes: list[str], classes_by_model: dict[str, tuple[str, ...]]
    ) -> list[str]:
        box_counts = Counter(self._map_name(name) for image in dataset.images for name in image.names)
        first_locations = {self._map_name(name): location for name, location in dataset.origins.items()}
        notes = []
        for name in labelled_classes:
            models_without_class = [model for model, names in classes_by_model.items() if name not in names]
            if name in first_locations and models_without_class:
                notes.append(
                    f"the class {name!r} is not scored, since {models_without_class[0]} lacks it; "
                    f"boxes: {box_counts[name]}, from {first_locations[name]}; see --alias and --ignore"
                )
        covered_classes = {*labelled_classes, *self._ignored_classes}
        unlabelled_classes = [
            name for names in classes_by_model.values() for name in names if name not in covered_classes
        ]
        if unlabelled_classes:
            notes.append(f"not scored, since the labels lack them: {_format_names(unlabelled_classes)}")
        return notes


def _format_names(names: Sequence[str]) -> str:
    """Join the distinct `names` with commas, truncated to `_MAX_LISTED_NAMES`."""
    names = list(dict.fromkeys(names))
    suffix = f" and {len(names) - _MAX_LISTED_NAMES} more" if names[_MAX_LISTED_NAMES:] else ""
    return (", ".join(names[:_MAX_LISTED_NAMES]) or "none") + suffix
