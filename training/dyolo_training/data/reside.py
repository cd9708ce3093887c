"""Pairs of hazy and clear images, in RESIDE's directory layout."""

from dataclasses import dataclass
from pathlib import Path

from dyolo_ros.errors import InputError
from dyolo_ros.imaging.image import Image
from dyolo_ros.imaging.media_files import IMAGE_SUFFIXES

_HAZY_DIRECTORIES = ("hazy", "haze")
_CLEAR_DIRECTORIES = ("clear", "gt")


@dataclass(frozen=True)
class ImagePair:
    clear: Path
    hazy: Path | None = None  # without one, haze is synthesised

    def validate_sizes(self, clear: Image, hazy: Image) -> None:
        if clear.shape != hazy.shape:
            raise InputError(f"{self.hazy} and {self.clear} differ in size: {hazy.shape} and {clear.shape}")


def read_pairs(directory: Path) -> list[ImagePair]:
    """Pair `hazy/0001_0.8_0.2.jpg` with `clear/0001.png`. The directories may also be `haze` and `gt`."""
    clear = {path.stem: path for path in list_images(_find_subdirectory(directory, _CLEAR_DIRECTORIES))}
    pairs = []
    for hazy in list_images(_find_subdirectory(directory, _HAZY_DIRECTORIES)):
        clear_path = clear.get(hazy.stem) or clear.get(hazy.stem.split("_")[0])
        if not clear_path:
            raise InputError(f"{hazy} has no clear image of the same name")
        pairs.append(ImagePair(clear_path, hazy))
    return pairs


def list_images(directory: Path) -> list[Path]:
    """Return the sorted image paths at any depth under `directory`. Raise `InputError` if there are none."""
    images = sorted(path for path in directory.rglob("[!.]*") if path.suffix.lower() in IMAGE_SUFFIXES)
    if not images:
        raise InputError(f"{directory} is not a directory with images")
    return images


def _find_subdirectory(directory: Path, names: tuple[str, ...]) -> Path:
    for child in sorted(directory.iterdir()):
        if child.name.lower() in names:
            return child
    raise InputError(f"{directory} has no directory named {' or '.join(names)}")
