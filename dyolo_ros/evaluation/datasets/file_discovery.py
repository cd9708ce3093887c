"""Case-insensitive discovery of label files and image files."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.datasets.labels import LabelBox, read_items
from dyolo_ros.imaging.media_files import IMAGE_SUFFIXES

logger = logging.getLogger(__name__)


def list_entries(directory: Path | None) -> list[Path]:
    """Return the sorted entries of `directory` that are not hidden, or [] if it is not a directory."""
    if not directory or not directory.is_dir():
        return []
    return sorted(path for path in directory.iterdir() if not path.name.startswith((".", "__MACOSX")))


def find_entry(directory: Path | None, *names: str) -> Path | None:
    """Return the path of the first of `names` that exists in `directory`, ignoring case."""
    entries = {path.name.casefold(): path for path in list_entries(directory)}
    return next((entries[name.casefold()] for name in names if name.casefold() in entries), None)


def list_subdirectories(directory: Path | None) -> list[Path]:
    """Return the sorted subdirectories of `directory` that are not hidden."""
    return [path for path in list_entries(directory) if not _has_data_suffix(path) and path.is_dir()]


def list_files(directory: Path | None, suffixes: Collection[str], *, depth: int = 0) -> list[Path]:
    """Return the files with one of `suffixes` in `directory` and in `depth` levels of subdirectories."""
    paths = [path for path in list_entries(directory) if path.suffix.lower() in suffixes]
    for subdirectory in list_subdirectories(directory) if depth else []:
        paths += list_files(subdirectory, suffixes, depth=depth - 1)
    return paths


class FileStemIndex:
    """An index of files by stem. Case is significant only between stems that are otherwise equal."""

    def __init__(
        self, paths: Iterable[Path], get_stem: Callable[[Path], str] = lambda path: path.stem
    ) -> None:
        self._get_stem = get_stem
        self._paths_by_stem = defaultdict(list)
        for path in paths:
            self._paths_by_stem[get_stem(path).casefold()].append(path)

    def find_file(self, stem: str, location: object) -> Path | None:
        """Return the file with `stem`, or None. Raise `InputError` at `location` if several match."""
        matches = self._paths_by_stem.get(stem.casefold(), [])
        matches = [path for path in matches if self._get_stem(path) == stem] or matches
        if len(matches) > 1:
            raise InputError(
                f"{location}: expected one file named {stem!r}, got {matches[0]} and {matches[1]}: "
                "remove or rename one"
            )
        return matches[0] if matches else None

    def require_file(self, stem: str, location: object, file_type: str) -> Path:
        """Return the file with `stem`, or raise an `InputError` that names `location` and `file_type`."""
        if path := self.find_file(stem, location):
            return path
        raise InputError(f"{location}: found no {file_type} named {stem!r}")


def pair_labels_with_images(
    label_paths: Sequence[Path],
    image_paths: Sequence[Path],
    read_boxes: Callable[[Path, Path], list[LabelBox]],
) -> list[tuple[Path, list[LabelBox]]]:
    """Return, for each of `label_paths`, the image with its stem, and `read_boxes` of both paths."""
    image_index = FileStemIndex(image_paths)

    def read_pair(label_path: Path) -> tuple[Path, list[LabelBox]]:
        image_path = image_index.require_file(label_path.stem, label_path, "image")
        return image_path, read_boxes(label_path, image_path)

    return read_items(label_paths, read_pair)


def log_unlabelled_images(image_paths: Iterable[Path], label_paths: Iterable[Path]) -> None:
    """Log a warning if any of `image_paths` has no label file with the same stem."""
    label_stems = {path.stem.casefold() for path in label_paths}
    if unlabelled_paths := [path for path in image_paths if path.stem.casefold() not in label_stems]:
        logger.warning(
            "images without a label file are excluded: %d, first: %s",
            len(unlabelled_paths),
            unlabelled_paths[0],
        )


def _has_data_suffix(path: Path) -> bool:
    """Identify an image or label file without `stat`, which is slow in a directory of 100,000 images."""
    return path.suffix.lower() in IMAGE_SUFFIXES or path.suffix.lower() in (".txt", ".xml", ".json")
