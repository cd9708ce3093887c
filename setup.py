"""Builds the package for pip and for colcon. The version and the description are read from package.xml."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

PACKAGE_NAME = "dyolo_ros"
SHARE_DIRECTORY = f"share/{PACKAGE_NAME}"
SOURCE_DIRECTORY = Path(__file__).resolve().parent  # colcon --symlink-install runs a symlink to this file
MANIFEST = ElementTree.parse(SOURCE_DIRECTORY / "package.xml")


def read_requirements(name: str) -> list[str]:
    """Return the requirement specifiers in requirements/<name>.txt, without comments."""
    lines = (SOURCE_DIRECTORY / "requirements" / f"{name}.txt").read_text(encoding="utf-8").splitlines()
    return [requirement for line in lines if (requirement := line.partition("#")[0].strip())]


def list_package_data() -> list[str]:
    """List the package's non-Python files, because Humble's setuptools has no recursive glob patterns."""
    paths = (
        path
        for path in Path(PACKAGE_NAME).rglob("*")
        if path.is_file() and path.suffix not in (".py", ".pyc")
    )
    return sorted(str(path.relative_to(PACKAGE_NAME)) for path in paths)


def list_data_files(directory: str) -> tuple[str, list[str]]:
    """Return the `data_files` entry for `directory`, under share/ as ROS and `dyolo_ros.resources` expect."""
    paths = sorted(str(path) for path in Path(directory).glob("*") if path.is_file())
    return f"{SHARE_DIRECTORY}/{directory}", paths


setup(
    name=PACKAGE_NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=[PACKAGE_NAME, f"{PACKAGE_NAME}.*"]),
    package_data={PACKAGE_NAME: list_package_data()},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{PACKAGE_NAME}"]),
        (SHARE_DIRECTORY, ["package.xml", "resource/commands.dsv"]),
        (f"{SHARE_DIRECTORY}/docs", ["docs/demo.jpg"]),
        *map(list_data_files, ["config", "launch", "models", "models/openvino-int8", "models/tensorrt-int8"]),
    ],
    install_requires=[*read_requirements("vehicle"), "opencv-python-headless>=4.5"],
    extras_require={
        "cu12": ["cuda-bindings>=12.8,<13"],
        "cu13": ["cuda-bindings>=13,<14"],
        "report": read_requirements("report"),
        "video": read_requirements("video"),
    },
    entry_points={
        "console_scripts": [
            "dyolo = dyolo_ros.commands.main:main",
            "perception_node = dyolo_ros.ros.main:main",
        ]
    },
)
