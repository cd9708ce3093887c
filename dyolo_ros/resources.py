"""Lookup of the data directories that are installed with the package."""

from pathlib import Path

from dyolo_ros.errors import DyoloError


def get_data_directory(name: str) -> Path:
    """Return the data directory `name`, such as "models" or "config", of the running installation.

    In a source checkout it is in the repository root. A wheel and colcon install it in `share/dyolo_ros`
    under their prefix, which is always an ancestor of the package directory.
    """
    package_directory = Path(__file__).resolve().parent
    share_directories = (prefix / "share" / "dyolo_ros" for prefix in package_directory.parents)
    for root in (package_directory.parent, *share_directories):
        if (root / "package.xml").is_file():
            return root / name
    raise DyoloError(f"the {name} directory is not installed with {package_directory}: reinstall dyolo_ros")


def get_sample_image_path() -> Path:
    """Return the path of a frame of the demo: a photograph of cars in synthetic fog, with boxes drawn."""
    return get_data_directory("docs") / "demo.jpg"
