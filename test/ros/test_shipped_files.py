"""The documentation, configuration and launch files are consistent with the code."""

import re
import runpy
from importlib.util import find_spec
from pathlib import Path

import pytest
import yaml

from dyolo_ros.messages.topics import NODE_NAME
from dyolo_ros.ros.parameters.rviz_remapping import build_rviz_remappings
from dyolo_ros.ros.parameters.schema import PARAMETER_SPECS, Settings

REPOSITORY_ROOT = Path(__file__).parents[2]


def read_docs_table(heading):
    """Return the rows of the first table under `heading` in docs/node.md, keyed by their first cell."""
    section = (REPOSITORY_ROOT / "docs/node.md").read_text().split(f"## {heading}\n")[1]
    lines = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0].splitlines()[2:]
    rows = [[cell.strip().strip("`") for cell in line.strip("|").split("|")] for line in lines]
    return {row[0]: row[1:] for row in rows}


def test_docs_list_every_parameter_with_its_default_and_range():
    rows = read_docs_table("Parameters")
    assert list(rows) == list(PARAMETER_SPECS)
    for name, (default_cell, dynamic_cell, description) in rows.items():
        spec = PARAMETER_SPECS[name]
        default = None if default_cell == "unset" else spec.parse_value(name, yaml.safe_load(default_cell))
        assert default == getattr(Settings(), name)
        assert (dynamic_cell == "yes") == spec.is_dynamic
        assert not spec.value_range or "{:g} to {:g}".format(*spec.value_range) in description


def test_docs_list_every_topic_and_diagnostic_key(front_camera, client):
    assert set(client.wait_for_status(front_camera.topic)) - {"message"} == {
        name.strip("`") for cell in read_docs_table("Diagnostics") for name in cell.split(", ")
    }
    actual_topic_types = {
        topic.replace(f"/{NODE_NAME}", "~"): type_names[0].replace("/msg", "")
        for get_topics in (
            client.node.get_publisher_names_and_types_by_node,
            client.node.get_subscriber_names_and_types_by_node,
        )
        for topic, type_names in get_topics(NODE_NAME, "/")
        if not re.search("^/(rear|side|rosout|parameter_events)|transition_event", topic)
    }
    if not find_spec("tier4_perception_msgs"):  # a sourced ROS without Autoware
        actual_topic_types["/front/rois"] = "tier4_perception_msgs/DetectedObjectsWithFeature"
    assert {topic: row[0] for topic, row in read_docs_table("Topics").items()} == actual_topic_types


def test_default_parameter_file_matches_the_schema_defaults():
    params_document = yaml.safe_load((REPOSITORY_ROOT / "config/perception.yaml").read_text())
    raw_values = params_document["/**"]["ros__parameters"]
    parsed_values = {
        name: PARAMETER_SPECS[name].parse_value(name, value) for name, value in raw_values.items()
    }
    assert {**parsed_values, "min_score": None} == vars(Settings())


@pytest.mark.parametrize(
    ("params_document", "overrides", "expected_prefix"),
    [
        (None, {}, "/camera/"),
        ({"/**": {"ros__parameters": {"cameras": ["a/image", "/b/image"]}}}, {}, "a/"),
        ({"car": {NODE_NAME: {"ros__parameters": {"output_prefixes": ["/out"]}}}}, {}, "/out/"),
        ({"other": {"ros__parameters": {"cameras": ["/a/image"]}}}, {}, "/camera/"),
        ({"/**": {"ros__parameters": {"cameras": ["/a/image"]}}}, {"cameras": "/c/image/compressed"}, "/c/"),
    ],
)
def test_rviz_displays_are_remapped_to_the_first_camera(params_document, overrides, expected_prefix):
    rviz_config = yaml.safe_load((REPOSITORY_ROOT / "config/perception.rviz").read_text())
    displays = [display for display in rviz_config["Visualization Manager"]["Displays"] if "Topic" in display]
    remappings = dict(build_rviz_remappings(params_document, overrides))
    assert {remappings[display["Topic"]["Value"]]: display["Class"] for display in displays} == {
        f"{expected_prefix}detections/image": "rviz_default_plugins/Image",
        f"{expected_prefix}image_dehazed": "rviz_default_plugins/Image",
        f"{expected_prefix}detections/markers": "rviz_default_plugins/MarkerArray",
    }


@pytest.mark.parametrize(
    ("name", "expected_arguments"), [("perception", {"rviz", *PARAMETER_SPECS}), ("bag", {"bag", "cameras"})]
)
def test_launch_files_declare_their_arguments(name, expected_arguments):
    pytest.importorskip("launch_ros", reason="launch_ros has no wheel")
    module_globals = runpy.run_path(str(REPOSITORY_ROOT / f"launch/{name}.launch.py"))
    description = module_globals["generate_launch_description"]()
    assert expected_arguments <= {argument.name for argument in description.get_launch_arguments()}


def test_manifest_declares_the_packages_that_the_launch_files_start():
    launch_text = "".join(path.read_text() for path in (REPOSITORY_ROOT / "launch").glob("*.py"))
    started_packages = {
        *re.findall(r'package="(\w+)"', launch_text),
        *(f"ros2{verb}" for verb in re.findall(r'"ros2", "(\w+)"', launch_text)),
    }
    manifest_text = (REPOSITORY_ROOT / "package.xml").read_text()
    assert started_packages - set(re.findall(r"<exec_depend>(.+)<", manifest_text)) == {"dyolo_ros"}
