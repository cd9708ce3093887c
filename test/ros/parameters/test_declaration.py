"""The parameter services of a running node."""

from rcl_interfaces.srv import DescribeParameters, GetParameters
from support.ros_graph import (
    TRANSIENT_LOCAL,
)
from vision_msgs.msg import LabelInfo

from dyolo_ros.ros.parameters.schema import PARAMETER_SPECS


def test_dynamic_parameters_take_effect_at_runtime(front_camera, client):
    label_messages = client.collect_messages(LabelInfo, "/dyolo_perception/label_info", TRANSIENT_LOCAL)
    assert [entry.class_name for entry in client.wait_until(lambda: label_messages)[0].class_map] == ["car"]
    assert client.set_parameters(min_score=1) == []
    assert front_camera.send_and_wait().detections == []
    client.wait_until(lambda: label_messages[-1].threshold == 1)
    assert client.set_parameters(min_score=0.25, classes=["car"], dehaze="always") == []
    assert len(front_camera.send_and_wait().detections) == 1
    client.wait_until(lambda: client.wait_for_status(front_camera.topic)["dehazing"] == "True")
    assert client.set_parameters(classes=[], dehaze="auto", class_min_scores="car=0.95") == []
    assert front_camera.send_and_wait().detections == []
    assert client.set_parameters(class_min_scores=[""]) == []


def test_invalid_parameter_value_is_rejected_with_a_reason(front_camera, client):
    for name, value, expected_reason in (
        ("min_score", 2, "from 0 to 1"),
        ("min_score", -0.5, "range"),
        ("min_score", float("nan"), "min_score"),
        ("min_score", "high", "must be a number"),
        ("min_score", None, "must be a number"),
        ("dehaze", "on", "auto, always, never"),
        ("classes", ["zebra"], "zebra"),
        ("class_min_scores", ["zebra=0.5"], "zebra"),
        ("class_min_scores", ["car"], "CLASS=SCORE"),
        ("tracking", 1, "true or false"),
        ("model", "other", "read-only"),
    ):
        (actual_reason,) = client.set_parameters(**{name: value})
        assert expected_reason in actual_reason
    (min_score,) = client.call_service(
        GetParameters, "/dyolo_perception/get_parameters", names=["min_score"]
    ).values
    assert min_score.double_value == 0.25
    assert len(front_camera.send_and_wait().detections) == 1


def test_parameter_descriptors_match_the_specs(node_process, client):
    response = client.call_service(
        DescribeParameters, "/dyolo_perception/describe_parameters", names=list(PARAMETER_SPECS)
    )
    for descriptor, spec in zip(response.descriptors, PARAMETER_SPECS.values(), strict=True):
        assert (descriptor.description, descriptor.read_only) == (spec.description, not spec.is_dynamic)
        ranges = [(bounds.from_value, bounds.to_value) for bounds in descriptor.floating_point_range]
        assert ranges == ([spec.value_range] if spec.value_range else [])
