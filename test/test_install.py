"""Tests for the wheel when installed outside the repository, its dependencies and the message types."""

import ast
import json
import os
import subprocess
import sys
from importlib.metadata import distributions
from itertools import islice
from pathlib import Path
from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from rclpy.serialization import serialize_message
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from demo.clip import get_street_clip_path
from dyolo_ros.bags.typestore import DETECTIONS, load_typestore
from dyolo_ros.imaging.media_files import VideoReader, write_image
from dyolo_ros.resources import get_data_directory


def run_python(*arguments, **options):
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def list_relative_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(directory) for path in paths}


def iter_imported_modules(directory):
    for path in directory.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module.partition(".")[0]


@pytest.fixture(scope="module")
def install_prefix(tmp_path_factory, pytestconfig):
    """Build a wheel from the source distribution, install it, and return the installation prefix."""
    dist_directory, install_prefix = tmp_path_factory.mktemp("dist"), tmp_path_factory.mktemp("prefix")
    run_python(
        "-m", "build", "--no-isolation", "--outdir", dist_directory, pytestconfig.rootpath, cwd=dist_directory
    )
    options = ["--no-index", "--no-deps", "--no-compile", "--ignore-installed", "--prefix", install_prefix]
    run_python("-m", "pip", "install", *options, *dist_directory.glob("*.whl"))
    return install_prefix


@pytest.fixture(scope="module")
def site_packages(install_prefix):
    (directory,) = install_prefix.glob("lib/*/site-packages")
    return directory


def test_wheel_contains_all_package_files_and_no_other_package(site_packages, pytestconfig):
    assert list_relative_files(site_packages / "dyolo_ros") == list_relative_files(
        pytestconfig.rootpath / "dyolo_ros"
    )
    assert [path.name for path in site_packages.iterdir() if path.suffix != ".dist-info"] == ["dyolo_ros"]


@pytest.mark.parametrize("name", ["models", "config", "launch"])
def test_installed_and_source_packages_resolve_their_own_data_directory(
    install_prefix, site_packages, pytestconfig, name
):
    script = f"from dyolo_ros.resources import get_data_directory; print(get_data_directory({name!r}))"
    resolved_directory = run_python("-c", script, cwd=site_packages).strip()

    expected_directory = install_prefix / "share" / "dyolo_ros" / name
    assert resolved_directory == str(expected_directory)
    assert get_data_directory(name) == pytestconfig.rootpath.resolve() / name
    assert list_relative_files(expected_directory) == list_relative_files(get_data_directory(name)) != set()


def test_installed_command_detects_cars_with_the_default_model(install_prefix, site_packages, tmp_path):
    for index, frame in enumerate(islice(VideoReader(get_street_clip_path()), 0, None, 25)):
        write_image(tmp_path / f"{index}.png", frame)

    environment = {**os.environ, "PYTHONPATH": str(site_packages)}
    run_python(
        install_prefix / "bin" / "dyolo", "detect", ".", "--json", "boxes.json", cwd=tmp_path, env=environment
    )

    assert "car" in {entry["category_name"] for entry in json.loads((tmp_path / "boxes.json").read_text())}


def test_installed_package_has_the_sample_photograph(install_prefix, site_packages):
    script = "from dyolo_ros.resources import get_sample_image_path; print(get_sample_image_path())"
    path = Path(run_python("-c", script, cwd=site_packages).strip())

    assert path.is_relative_to(install_prefix)
    assert path.is_file()


def test_every_import_is_declared_for_pip_or_rosdep(site_packages, pytestconfig):
    (package,) = distributions(path=[str(site_packages)])
    pip_requirements = {canonicalize_name(Requirement(line).name) for line in package.requires}
    manifest = ElementTree.parse(pytestconfig.rootpath / "package.xml")
    declared_modules = {element.text for element in manifest.iter("exec_depend")}
    for dependency in distributions():  # Python 3.10's packages_distributions reads only top_level.txt
        if canonicalize_name(dependency.name) in pip_requirements:
            declared_modules.update((dependency.read_text("top_level.txt") or "").split())
            declared_modules.update(file.parts[0] for file in dependency.files or [])
    declared_modules.add("tensorrt")  # from JetPack or NVIDIA's own index
    declared_modules |= {"nncf", "torch", "ultralytics"}  # the baseline runs in a separate environment
    # zstd is imported from `compression` on Python 3.14, and from `backports` before. Only one is installed.
    assert "backports-zstd" in pip_requirements
    declared_modules.add("backports" if sys.version_info >= (3, 14) else "compression")

    imported_modules = set(iter_imported_modules(site_packages / "dyolo_ros"))
    assert imported_modules - declared_modules - sys.stdlib_module_names == {"dyolo_ros"}


def test_installed_vision_msgs_is_wire_compatible_with_the_bundled_definitions():
    detection = Detection2D(id="7", results=[ObjectHypothesisWithPose()])
    detection.bbox.center.position.y, detection.results[0].hypothesis.class_id = 2.5, "bus"

    serialized = serialize_message(Detection2DArray(detections=[detection]))

    (decoded_detection,) = load_typestore().deserialize_cdr(serialized, DETECTIONS).detections
    assert (decoded_detection.id, decoded_detection.bbox.center.position.y) == ("7", 2.5)
    assert decoded_detection.results[0].hypothesis.class_id == "bus"
