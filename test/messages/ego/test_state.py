import math

import numpy as np
import pytest
from builtin_interfaces.msg import Time
from rclpy.serialization import serialize_message
from support.transforms import OPTICAL_ROTATION, make_odometry, make_transform

from dyolo_ros.messages.camera_info import MountCache
from dyolo_ros.messages.ego.history import StampedHistory
from dyolo_ros.messages.ego.state import EgoStateSource


def make_time(seconds):
    return Time(sec=int(seconds), nanosec=round(seconds % 1 * 1e9))


def make_source(target_frame="", rotation=OPTICAL_ROTATION, height=1.5):
    mount_cache = MountCache("base_footprint")
    mount_cache.add_transforms([make_transform("base_link", "optical", height, rotation)])
    return EgoStateSource(mount_cache, target_frame=target_frame, odometry_topic="/odom")


def add_speed(source, seconds, speed, **options):
    source.add_odometry(serialize_message(make_odometry(make_time(seconds), (speed, 0, 0), **options)))


def add_map_pose(source, seconds, x, yaw, sign=1):
    transform = make_transform(
        "map", "base_link", 0, (0.0, 0.0, sign * math.sin(yaw / 2), sign * math.cos(yaw / 2))
    )
    transform.header.stamp, transform.transform.translation.x = make_time(seconds), float(x)
    source.transform_tree.add_dynamic_transforms([transform])


def test_static_target_frame_needs_no_dynamic_transforms():
    source = make_source("/base_link")
    state = source.look_up_state("/optical", 0.0)
    assert state.frame_id == "base_link"
    assert state.pose @ (1, 0, 10, 1) == pytest.approx([10, -1, 1.5, 1])
    assert not source.needs_dynamic_transforms
    source.transform_tree.add_transforms([make_transform("base_link", "optical", 2.0, OPTICAL_ROTATION)])
    assert source.look_up_state("/optical", 0.0).pose[2, 3] == 2


def test_moving_target_frame_is_interpolated_and_briefly_extrapolated():
    source = make_source("map")
    add_map_pose(source, 10.1, 2, 0.02, sign=-1)
    add_map_pose(source, 10.0, 0, 0.0)
    for stamp, x, yaw in [(10.025, 0.5, 0.005), (10.15, 3, 0.03)]:
        position = source.look_up_state("optical", stamp).pose @ (0, 0, 10, 1)
        assert position == pytest.approx([x + 10 * math.cos(yaw), 10 * math.sin(yaw), 1.5, 1], abs=1e-3)
    assert source.needs_dynamic_transforms
    assert (
        "no transform from 'optical' to the target_frame 'map'" in source.look_up_state("optical", 10.5).pose
    )


@pytest.mark.parametrize(
    ("options", "expected_reason"),
    [
        ({"rotation": (0.0, 0.0, 0.0, 1.0)}, "is not the optical frame"),
        ({"rotation": (-1.0, 1.0, -1.0, 1.0)}, "unit quaternion"),
        ({"height": math.nan}, "not finite"),
    ],
)
def test_implausible_transform_gives_a_reason(options, expected_reason):
    source = make_source("base_link", **options)
    add_speed(source, 10, 5)
    state = source.look_up_state("optical", 10)
    assert expected_reason in state.pose
    assert expected_reason in state.twist


def test_speed_is_interpolated_at_the_stamp_and_expires():
    source = make_source()
    assert source.look_up_state("optical", 10).twist == "no odometry on /odom"
    add_speed(source, 10.0, 10)
    add_speed(source, 10.1, 11)
    for stamp, speed in [(9.9, 10), (10.05, 10.5), (10.2, 11)]:
        assert source.look_up_state("optical", stamp).twist.velocities == pytest.approx(
            [0, 0, speed, 0, 0, 0]
        )
    assert "within 0.25 s" in source.look_up_state("optical", 10.4).twist


@pytest.mark.parametrize("child_frame", ["", "imu"])
def test_odometry_of_an_unconnected_frame_gives_a_reason(child_frame):
    source = make_source()
    add_speed(source, 10, 5, child_frame=child_frame)
    assert f"child_frame_id {child_frame!r}" in source.look_up_state("optical", 10).twist


def test_invalid_odometry_gives_a_reason():
    source, serialized = make_source(), serialize_message(make_odometry(make_time(10)))
    for length in range(0, len(serialized), 7):
        source.add_odometry(serialized[:length])
        assert "truncated" in source.look_up_state("optical", 10).twist
    add_speed(source, 10, math.nan)
    assert "not finite" in source.look_up_state("optical", 10).twist


def test_unmeasured_odometry_axes_add_no_variance():
    source, message = make_source(), make_odometry(make_time(10), (5, 0, 0))
    message.twist.covariance = np.diag([0.04, 1e6, 1e12, -1, math.nan, 0.01]).ravel()
    source.add_odometry(serialize_message(message))
    covariance = source.look_up_state("optical", 10).twist.covariance
    assert covariance.diagonal() == pytest.approx([0, 0, 0.04, 0, 0.01, 0])


def test_history_is_bounded_and_restarts_after_a_clock_jump():
    history = StampedHistory()
    for index in range(1000):
        history.add_sample(100 + index / 10, index)
    assert len(history.samples) <= 31
    history.add_sample(100.0, "restart")
    assert history.samples == ((100.0, "restart"),)
