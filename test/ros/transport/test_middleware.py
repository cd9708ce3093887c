import pytest

from dyolo_ros.ros.transport import middleware


@pytest.mark.parametrize(
    ("middleware_name", "environment", "expected_texts"),
    [
        (
            "rmw_fastrtps_cpp",
            {"ROS_DISTRO": "jazzy"},
            ["FASTRTPS_DEFAULT_PROFILES_FILE=", "/large_images.xml"],
        ),
        (
            "rmw_fastrtps_cpp",
            {"ROS_DISTRO": "humble", "ROS_LOCALHOST_ONLY": "1"},
            ["FASTRTPS_", "_localhost.xml"],
        ),
        (
            "rmw_fastrtps_dynamic_cpp",
            {"ROS_DISTRO": "lyrical", "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"},
            ["FASTDDS_DEFAULT_PROFILES_FILE=", "_localhost.xml"],
        ),
        ("rmw_cyclonedds_cpp", {}, ["net.core.rmem_max", "CYCLONEDDS_URI"]),
        ("rmw_zenoh_cpp", {}, ["ZENOH_CONFIG_OVERRIDE"]),
        ("rmw_connextdds", {}, ["buffers of rmw_connextdds"]),
    ],
)
def test_loss_hint_fits_the_middleware_and_distribution(
    monkeypatch, middleware_name, environment, expected_texts
):
    monkeypatch.setattr(middleware, "get_middleware_name", lambda: middleware_name)
    for name in ("ROS_DISTRO", "ROS_LOCALHOST_ONLY", "ROS_AUTOMATIC_DISCOVERY_RANGE"):
        monkeypatch.setenv(name, environment.get(name, ""))
    hint = middleware.get_message_loss_hint()
    assert all(text in hint for text in expected_texts)
    assert ("Fast DDS" in hint) == ("fastrtps" in middleware_name)
