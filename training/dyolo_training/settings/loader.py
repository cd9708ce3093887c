"""Loading and validation of recipes. The other modules of this package define their keys."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from dyolo_ros.errors import InputError
from dyolo_training.settings.dehazer import DehazerRecipe
from dyolo_training.settings.detector import DetectorRecipe

Recipe = DetectorRecipe | DehazerRecipe

_RECIPE_DIRECTORY = Path(__file__).parents[1] / "recipes"


def list_shipped_recipes() -> dict[str, Path]:
    return {
        path.relative_to(_RECIPE_DIRECTORY).with_suffix("").as_posix(): path
        for path in sorted(_RECIPE_DIRECTORY.rglob("*.yaml"))
    }


def load_recipe(name_or_path: str, overrides: Iterable[str] = ()) -> Recipe:
    """Read a shipped recipe by name, or a YAML file, and apply `overrides` such as `samples.batch=8`.

    A file with `extends: OTHER` changes only the keys that it gives.
    """
    return parse_recipe(_read_recipe_values(name_or_path, Path(), ()), overrides, origin=name_or_path)


def parse_recipe(values: dict[str, Any], overrides: Iterable[str] = (), *, origin: str) -> Recipe:
    """Validate `values`, with `overrides` applied. Errors start with `origin`."""
    for override in overrides:
        values = merge_settings(values, _parse_override(override))
    try:
        return (DehazerRecipe if values.get("kind") == "dehazer" else DetectorRecipe).model_validate(values)
    except ValidationError as error:
        messages = (
            f"{'.'.join(map(str, detail['loc'])) or 'recipe'}: {detail['msg']}" for detail in error.errors()
        )
        raise InputError(f"{origin}: {'; '.join(messages)}") from error


def merge_settings(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    """Merge `overrides` into `base` recursively. Lists and a network of another family are replaced."""
    return base | {
        key: merge_settings(base[key], value) if _are_mergeable(base.get(key), value) else value
        for key, value in overrides.items()
    }


def _are_mergeable(old: object, new: object) -> bool:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return False
    return "family" not in old or new.get("family", old["family"]) == old["family"]


def _read_recipe_values(name_or_path: str, directory: Path, descendants: tuple[Path, ...]) -> dict[str, Any]:
    shipped_path = list_shipped_recipes().get(name_or_path)
    path = (shipped_path or directory / name_or_path).resolve()
    if not path.is_file():
        raise InputError(f"the recipe {name_or_path!r} is neither a file nor one of `dyolo-train recipes`")
    if path in descendants:
        raise InputError(f"{path} extends itself")
    values = _parse_yaml(path.read_bytes(), path)
    if not isinstance(values, dict):
        raise InputError(f"{path}: a recipe is a mapping of keys to values")
    values.setdefault(
        "name", name_or_path.replace("/", "-") if shipped_path else re.sub(r"\W+", "-", path.stem)
    )
    parent = values.pop("extends", None)
    return (
        merge_settings(_read_recipe_values(str(parent), path.parent, (*descendants, path)), values)
        if parent
        else values
    )


def _parse_override(override: str) -> dict[str, Any]:
    keys, separator, text = override.partition("=")
    if not separator:
        raise InputError(f"--set must be KEY=VALUE, such as samples.batch=8, got {override!r}")
    value = _parse_yaml(text, override)
    for key in reversed(keys.strip().split(".")):
        value = {key: value}
    return value


def _parse_yaml(text: str | bytes, origin: object) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise InputError(f"{origin}: {' '.join(str(error).split())}") from error
