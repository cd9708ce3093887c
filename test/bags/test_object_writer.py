"""The planner's topics in replay, decoded with the definitions in the output bag."""

import math

import pytest
from support import bags
from support.detectors import make_scene
from support.transforms import get_ground_velocity

from dyolo_ros.bags import typestore
from dyolo_ros.bags.reader import BagReader

FRAME_COUNT, SPEED = 12, 10.0
OPTIONS = ("--target-frame", "map", "--odometry-topic", "odom")


def make_drive_records(*, closing_speed=0.0, odometry_count=FRAME_COUNT):
    """Return a drive at `SPEED`, behind a 1.5 m high car that is initially 10 m ahead."""
    records = [bags.make_camera_info_record(0), bags.make_static_transform_record(0, 1.0)]
    for index in range(FRAME_COUNT):
        pixels_per_metre = 300 / (10 - closing_speed * index / 10)
        box = [
            round(centre + offset * pixels_per_metre)
            for centre, offset in zip((160, 96) * 2, (-0.9, -0.5, 0.9, 1), strict=True)
        ]
        scene = make_scene(box=box)
        scene[:8, :8, :2] = 16 * index
        transform = {"translation": {"x": SPEED * index / 10}, "rotation": {"w": 1.0}}
        frame_fields = {"header": bags.make_header(index, "map"), "child_frame_id": "base_footprint"}
        records.append(
            bags.make_record(
                "/tf", typestore.TRANSFORMS, index, transforms=[{**frame_fields, "transform": transform}]
            )
        )
        if index < odometry_count:
            pose = {"covariance": [0.0] * 36}
            twist = {**pose, "twist": {"linear": {"x": SPEED}}}
            records.append(
                bags.make_record(
                    "/odom", "nav_msgs/msg/Odometry", index, pose=pose, twist=twist, **frame_fields
                )
            )
        image_record = bags.make_image_record(index, scene)
        records.append(image_record._replace(log_time_ns=image_record.log_time_ns + 1))
    return records


def test_followed_car_has_the_speed_of_the_vehicle(run_replay, tmp_path):
    result = run_replay(bags.write_mcap(tmp_path / "in.mcap", make_drive_records()), *OPTIONS)
    assert (result.code, "warning" in result.err) == (0, False)
    topics = bags.read_mcap(result.output_path)
    for name in ("detections_3d", "time_to_collision", "tracked_objects", "rois"):
        assert len(topics[f"/front/{name}"]) == FRAME_COUNT
    _, boxes = topics["/front/detections_3d"][-1]
    assert boxes.header.frame_id == "map"
    assert boxes.detections[0].results[0].pose.pose.position.x == pytest.approx(11 + 10, abs=1)
    (first_car,), (car,) = (topics["/front/tracked_objects"][index][1].objects for index in (0, -1))
    assert car.object_id.uuid == first_car.object_id.uuid
    assert get_ground_velocity(car) == pytest.approx([SPEED, 0, 0], abs=0.2)
    assert topics["/front/time_to_collision"][-1][1].data > 60
    assert topics["/front/rois"][-1][1].feature_objects[0].feature.roi.width == pytest.approx(54, abs=2)


def test_approached_car_is_slower_and_has_a_time_to_collision(run_replay, tmp_path):
    source = bags.write_mcap(tmp_path / "in.mcap", make_drive_records(closing_speed=4.0))
    topics = bags.read_mcap(run_replay(source, *OPTIONS).output_path)
    (car,) = topics["/front/tracked_objects"][-1][1].objects
    assert get_ground_velocity(car)[0] == pytest.approx(SPEED - 4, abs=1)
    assert topics["/front/time_to_collision"][-1][1].data == pytest.approx(5.6 / 4, rel=0.25)


def test_summary_states_why_topics_are_missing(run_replay, tmp_path):
    source = bags.write_mcap(tmp_path / "in.mcap", make_drive_records(odometry_count=3))
    result = run_replay(source, *OPTIONS)
    assert len(bags.read_mcap(result.output_path)["/front/tracked_objects"]) == 5
    assert "warning: /front/image_raw: no tracked_objects: no odometry on /odom within" in result.err
    result = run_replay(source, "--target-frame", "world", output_name="world")
    assert "no detections_3d: no transform from 'optical' to the target_frame 'world'" in result.err
    assert not {"/front/detections_3d", "/front/tracked_objects"} & bags.read_mcap(result.output_path).keys()


def test_missing_odometry_topic_is_rejected_with_the_available_ones(run_replay, tmp_path):
    result = run_replay(
        bags.write_mcap(tmp_path / "in.mcap", make_drive_records()), "--odometry-topic", "/ekf"
    )
    assert (result.code, result.output_path.exists()) == (1, False)
    assert "available Odometry topics: /odom" in result.err


def test_ros1_source_gives_autoware_topics_only_in_a_ros2_bag(run_replay, tmp_path):
    source = bags.write_ros1(tmp_path / "in.bag", make_drive_records())
    (car,) = bags.read_mcap(run_replay(source, *OPTIONS).output_path)["/front/tracked_objects"][-1][1].objects
    assert math.hypot(*get_ground_velocity(car)) == pytest.approx(SPEED, abs=0.2)
    result = run_replay(source, *OPTIONS, output_name="out.bag")
    assert "need a ROS 2 bag" in result.err
    with BagReader(result.output_path) as bag:
        counts = [
            bag.get_message_count(f"/front/{name}") for name in ("detections_3d", "tracked_objects", "rois")
        ]
    assert counts == [FRAME_COUNT, 0, 0]
