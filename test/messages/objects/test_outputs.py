"""The planner's messages, deserialized by rclpy with the generated message types."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from builtin_interfaces.msg import Time
from rclpy.serialization import deserialize_message
from std_msgs.msg import Header
from support.tracks import CAR_SIZE, LEVEL_AXES, make_tracked_detections
from support.transforms import get_ground_velocity, get_rotation_matrix, get_xyz

from dyolo_ros.messages.ego.odometry import Twist
from dyolo_ros.messages.ego.state import EgoState
from dyolo_ros.messages.objects.outputs import ObjectOutput, ObjectSerializer, find_withheld_outputs
from dyolo_ros.perception.visibility.estimation import Condition

TIME_TO_COLLISION, DETECTIONS_3D, TRACKED_OBJECTS, ROIS = ObjectOutput
TRACK_OUTPUTS = {TIME_TO_COLLISION, DETECTIONS_3D, TRACKED_OBJECTS}
HEADER = Header(stamp=Time(sec=5, nanosec=6), frame_id="optical")


def make_pose(rotation, translation):
    return np.block([[rotation, np.reshape(translation, (3, 1))], [np.zeros(3), 1]])


CAMERA_POSE = make_pose(LEVEL_AXES.T, (2, 0, 1.5))  # in base_link


def make_ego_state(velocities=(0,) * 6, camera_pose=CAMERA_POSE, frame_id="base_link", variances=(0,) * 6):
    twist = Twist(np.array(velocities, float), np.diag(variances)).transform_to_frame(camera_pose)
    return EgoState(frame_id, camera_pose, twist)


def build_message(output, detections, ego_state=None, header=HEADER, image_topic="/front/image_raw"):
    package, _, class_name = output.value.split("/")
    message_class = getattr(pytest.importorskip(f"{package}.msg"), class_name)
    serializer = ObjectSerializer(image_topic)
    ((_, data),) = serializer.serialize_outputs({output}, header, detections, ego_state or make_ego_state())
    return deserialize_message(data, message_class)


@pytest.mark.parametrize("frame_id", ["map", "base_link", "odom"])  # each gives another padding
def test_3d_box_is_upright_behind_the_near_face_in_the_target_frame(frame_id):
    detections = make_tracked_detections([(1, 0.75, 10), (0, 0, 20)])
    message = build_message(DETECTIONS_3D, detections, make_ego_state(frame_id=frame_id))
    assert message.header == message.detections[1].header == Header(stamp=HEADER.stamp, frame_id=frame_id)
    assert [detection.id for detection in message.detections] == ["7", "8"]
    (result,), box = message.detections[0].results, message.detections[0].bbox
    assert (result.hypothesis.class_id, result.hypothesis.score) == ("car", 0.75)
    assert get_xyz(result.pose.pose.position) == pytest.approx([12, -1, 0.75])
    assert result.pose.covariance[::7] == pytest.approx([1, 0.04, 0.01, 1e6, 1e6, 1e6])
    assert get_xyz(box.center.position) == pytest.approx([14.2, -1, 0.75])
    assert get_xyz(box.size) == pytest.approx(CAR_SIZE)
    assert get_rotation_matrix(box.center.orientation) == pytest.approx(np.eye(3))


def test_3d_box_in_the_optical_frame_has_its_length_along_z():
    message = build_message(DETECTIONS_3D, make_tracked_detections([0, 0, 10]), EgoState("optical"))
    centre = message.detections[0].bbox.center
    assert get_xyz(centre.position) == pytest.approx([0, 0, 12.2])
    assert get_rotation_matrix(centre.orientation) == pytest.approx(LEVEL_AXES)


@pytest.mark.parametrize("frame_id", ["map", "base_link", "odom"])
def test_followed_parked_oncoming_and_crossing_objects_get_their_ground_velocities(frame_id):
    relative_velocities = [(0, 0, 0), (0, 0, -20), (0, 0, -35), (-3, 0, -20)]
    detections = make_tracked_detections([(0, 0, 30)] * 4, relative_velocities)
    ego_state = make_ego_state((20, 0, 0, 0, 0, 0), frame_id=frame_id, variances=(0.03, 0, 0, 0, 0, 0))
    message = build_message(TRACKED_OBJECTS, detections, ego_state)
    assert message.header == Header(stamp=HEADER.stamp, frame_id=frame_id)
    expected_velocities = np.array([(20, 0, 0), (0, 0, 0), (-15, 0, 0), (0, 3, 0)])
    assert np.array([*map(get_ground_velocity, message.objects)]) == pytest.approx(expected_velocities)
    lead_kinematics, parked_kinematics, oncoming_kinematics, crossing_kinematics = (
        entry.kinematics for entry in message.objects
    )
    assert oncoming_kinematics.twist_with_covariance.twist.linear.x == pytest.approx(15)
    assert oncoming_kinematics.orientation_availability == oncoming_kinematics.SIGN_UNKNOWN
    assert parked_kinematics.orientation_availability == parked_kinematics.UNAVAILABLE
    assert lead_kinematics.twist_with_covariance.covariance[::7] == pytest.approx(
        [0.04, 0.01, 0.01, 1e6, 1e6, 1e6]
    )
    assert crossing_kinematics.twist_with_covariance.covariance[:8:7] == pytest.approx([0.01, 0.04])
    assert lead_kinematics.acceleration_with_covariance.covariance[0] == 1e6
    assert get_xyz(oncoming_kinematics.pose_with_covariance.pose.position) == pytest.approx([34.2, 0, 1.5])
    assert get_xyz(crossing_kinematics.pose_with_covariance.pose.position) == pytest.approx([32.9, 0, 1.5])
    for entry, label_name in zip(
        message.objects, ["CAR", "PEDESTRIAN", "MOTORCYCLE", "UNKNOWN"], strict=True
    ):
        (classification,) = entry.classification
        assert (classification.label, classification.probability) == (getattr(classification, label_name), 1)
        assert (entry.existence_probability, entry.shape.type) == (0.75, entry.shape.BOUNDING_BOX)
        assert get_xyz(entry.shape.dimensions) == pytest.approx(CAR_SIZE)


@pytest.mark.parametrize("seed", range(20))
def test_ground_velocity_is_recovered_for_any_mount_and_turning_vehicle(seed):
    rng, time_step = np.random.default_rng(seed), 1e-6
    camera_pose = make_pose(cv2.Rodrigues(rng.normal(0, 2, 3))[0], rng.normal(0, 2, 3))
    linear, angular, start_position, ground_velocity = rng.normal(0, [[10], [0.5], [20], [10]], (4, 3))

    def compute_optical_position(time):
        vehicle_pose = make_pose(cv2.Rodrigues(angular * time)[0], linear * time)
        return np.linalg.solve(vehicle_pose @ camera_pose, [*start_position + ground_velocity * time, 1])[:3]

    position = compute_optical_position(0)
    detections = make_tracked_detections(
        position, (compute_optical_position(time_step) - position) / time_step
    )
    message = build_message(TRACKED_OBJECTS, detections, make_ego_state([*linear, *angular], camera_pose))
    assert get_ground_velocity(message.objects[0]) == pytest.approx(ground_velocity, abs=1e-3)


def test_object_ids_differ_between_tracks_cameras_and_restarts():
    detections, later_header = make_tracked_detections([(0, 0, 9)] * 2), Header(stamp=Time(sec=9))
    object_ids = [
        bytes(entry.object_id.uuid)
        for options in ({}, {"image_topic": "/rear/image_raw"}, {"header": later_header}, {})
        for entry in build_message(TRACKED_OBJECTS, detections, **options).objects
    ]
    assert len(set(object_ids)) == 6
    assert object_ids[:2] == object_ids[-2:]


def test_unranged_track_is_neither_published_at_the_origin_nor_as_an_empty_array():
    detections = make_tracked_detections([(0, 0, 0), (0, 0, 9)])
    detections.tracks.sizes[0] = 0
    (entry,) = build_message(TRACKED_OBJECTS, detections).objects
    assert entry.kinematics.pose_with_covariance.pose.position.x > 9
    detections.tracks.sizes[1] = 0
    assert find_withheld_outputs(detections, make_ego_state()) == {TRACKED_OBJECTS: "no track can be ranged"}


@pytest.mark.parametrize("frame_id", ["", "optical", "camera"])
def test_rois_have_the_fields_that_fusion_reads(frame_id):
    header = Header(stamp=HEADER.stamp, frame_id=frame_id)
    detections = make_tracked_detections([(0, 0, 9)] * 3, xyxy=(10.4, 20.6, 50.6, 80))
    message = build_message(ROIS, detections, header=header)
    assert message.header == header
    for entry, label in zip(message.feature_objects, [1, 7, 5], strict=True):
        expected = type(entry)()
        expected.object.existence_probability = 0.75
        expected.object.classification = [type(entry.object.classification[0])(label=label, probability=1.0)]
        expected.feature.roi = type(entry.feature.roi)(x_offset=10, y_offset=21, width=41, height=59)
        assert entry == expected


def test_frame_without_objects_gives_empty_arrays_and_infinity():
    detections = make_tracked_detections([])
    assert find_withheld_outputs(detections, make_ego_state()) == {}
    assert build_message(TIME_TO_COLLISION, detections).data == np.inf
    assert build_message(DETECTIONS_3D, detections).detections == []
    assert build_message(TRACKED_OBJECTS, detections).objects == []
    assert build_message(ROIS, detections).feature_objects == []


UNRANGED_TRACKS = replace(make_tracked_detections([]).tracks, positions=None)


@pytest.mark.parametrize(
    ("detection_fields", "ego_fields", "expected_outputs", "expected_reason"),
    [
        ({"condition": Condition.FROZEN, "tracks": None}, {}, TRACK_OUTPUTS, "frozen"),
        ({"condition": Condition.STALE, "tracks": None}, {}, TRACK_OUTPUTS, "stale"),
        ({"tracks": None}, {}, TRACK_OUTPUTS, "tracking is off"),
        ({"tracks": UNRANGED_TRACKS}, {}, TRACK_OUTPUTS, "no calibration"),
        ({"tracks": UNRANGED_TRACKS, "ranging_error": "aspect ratio"}, {}, TRACK_OUTPUTS, "aspect ratio"),
        (
            {"time_to_collision": None, "ranging_error": "stamps"},
            {},
            TRACK_OUTPUTS - {DETECTIONS_3D},
            "stamps",
        ),
        ({}, {"pose": "no transform"}, {DETECTIONS_3D, TRACKED_OBJECTS}, "no transform"),
        ({}, {"twist": "no odometry"}, {TRACKED_OBJECTS}, "no odometry"),
    ],
)
def test_outputs_are_withheld_instead_of_empty_when_inputs_are_unknown(
    detection_fields, ego_fields, expected_outputs, expected_reason
):
    detections = replace(make_tracked_detections([]), **detection_fields)
    reasons = find_withheld_outputs(detections, make_ego_state()._replace(**ego_fields))
    assert reasons.keys() == expected_outputs
    assert all(expected_reason in reason for reason in reasons.values())
