"""The planner's topics through DDS, with the real message types."""

from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo
from std_msgs.msg import Float32, Header
from support.detectors import make_scene
from support.ros_graph import TRANSIENT_LOCAL, WARN, SimulatedCamera, make_image_message
from support.ros_process import DYOLO_COMMAND, LoggedProcess, build_ros_arguments
from support.tracks import make_tracked_detections
from support.transforms import OPTICAL_ROTATION, get_ground_velocity, make_odometry, make_transform
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray

from dyolo_ros.messages.camera_info import MountCache
from dyolo_ros.messages.ego.state import EgoStateSource
from dyolo_ros.messages.topics import build_camera_topics
from dyolo_ros.ros.cameras.object_publisher import ObjectPublisher
from dyolo_ros.ros.transport import graph

autoware_messages = pytest.importorskip("autoware_perception_msgs.msg")
tier4_messages = pytest.importorskip("tier4_perception_msgs.msg")

CAMERA_INFO = CameraInfo(width=320, height=192, k=[400.0, 0.0, 160.0, 0.0, 400.0, 96.0, 0.0, 0.0, 1.0])
TOPIC, SPEED = "/front/image_raw", 12.0
TYPES_BY_TOPIC = {
    "time_to_collision": Float32,
    "detections_3d": Detection3DArray,
    "tracked_objects": autoware_messages.TrackedObjects,
    "rois": tier4_messages.DetectedObjectsWithFeature,
}


class SimulatedVehicle:
    """Publishes frames, each after its odometry and its pose in map, and collects the planner's topics."""

    def __init__(self, client):
        self.client, self.camera = client, SimulatedCamera(client, TOPIC, "/front/detections")
        self.messages = {
            name: client.collect_messages(type_, f"/front/{name}") for name, type_ in TYPES_BY_TOPIC.items()
        }
        self.has_odometry = self.has_map_pose = False
        self._odometry_publisher = client.create_matched_publisher(Odometry, "/odom")
        self._tf_publisher = client.create_matched_publisher(TFMessage, "/tf")

    def send_frame(self, image=None, age_seconds=0):
        message = make_image_message(image)
        message.header.stamp.sec -= age_seconds
        if self.has_odometry:
            self._odometry_publisher.publish(make_odometry(message.header.stamp, (SPEED, 0, 0)))
        if self.has_map_pose:
            transform = make_transform("map", "base_link", 100.0)
            transform.header.stamp = message.header.stamp
            self._tf_publisher.publish(TFMessage(transforms=[transform]))
        return self.camera.send_frame(message)

    def wait_for_status(self, level, substring="", **frame_options):
        return self.client.wait_for_status(TOPIC, level, substring, lambda: self.send_frame(**frame_options))

    def assert_published_topics(self, expected_names, reason, **frame_options):
        """Wait for a warning with `reason`, and check which topics the following frames get."""
        self.wait_for_status(WARN, reason, **frame_options)
        for _ in range(2):  # the first pass drains the earlier messages
            for messages in self.messages.values():
                messages.clear()
            self.client.wait_until(
                lambda: all(len(self.messages[name]) > 4 for name in expected_names),
                lambda: self.send_frame(**frame_options),
            )
        assert {name for name, messages in self.messages.items() if messages} == expected_names


@pytest.fixture
def vehicle(ros_context, client, model_path, tmp_path):
    arguments = build_ros_arguments(
        model=model_path, cameras=TOPIC, target_frame="map", odometry_topic="/odom"
    )
    with LoggedProcess([*DYOLO_COMMAND, "node", *arguments], tmp_path / "log") as process:
        yield SimulatedVehicle(client)
        assert process.stop() == 0
        assert "Traceback" not in process.read_log()


def test_each_topic_is_published_only_while_its_inputs_are_known(vehicle, client):
    vehicle.assert_published_topics({"rois"}, "no calibration")
    client.node.create_publisher(CameraInfo, "/front/camera_info", TRANSIENT_LOCAL).publish(CAMERA_INFO)
    static_transform = make_transform("base_link", "optical", 1.0, OPTICAL_ROTATION)
    client.node.create_publisher(TFMessage, "/tf_static", TRANSIENT_LOCAL).publish(
        TFMessage(transforms=[static_transform])
    )
    vehicle.assert_published_topics({"rois", "time_to_collision"}, "target_frame 'map'")
    vehicle.has_map_pose = True
    vehicle.assert_published_topics({"rois", "time_to_collision", "detections_3d"}, "no odometry on /odom")
    vehicle.has_odometry = True
    client.wait_until(lambda: vehicle.wait_for_status(None)["tracked_objects"] == "on")

    client.wait_until(lambda: len(vehicle.messages["tracked_objects"]) > 3, vehicle.send_frame)
    latest_messages = SimpleNamespace(**{name: messages[-1] for name, messages in vehicle.messages.items()})
    assert (
        latest_messages.detections_3d.header.frame_id
        == latest_messages.tracked_objects.header.frame_id
        == "map"
    )
    near_face = latest_messages.detections_3d.detections[0].results[0].pose.pose.position
    assert (near_face.x, near_face.z) == pytest.approx((400 * 1.55 / 80, 101), abs=1.5)
    assert get_ground_velocity(latest_messages.tracked_objects.objects[0]) == pytest.approx(
        [SPEED, 0, 0], abs=0.3
    )
    assert latest_messages.time_to_collision.data > 60
    roi = latest_messages.rois.feature_objects[0].feature.roi
    assert (roi.x_offset, roi.y_offset, roi.width, roi.height) == (100, 60, 80, 80)

    vehicle.assert_published_topics({"rois"}, "the frame is frozen", image=make_scene())
    vehicle.assert_published_topics({"rois"}, "the frame is stale", age_seconds=5)
    assert client.set_parameters(tracking=False) == []
    vehicle.assert_published_topics({"rois"}, "tracking is off")
    status = client.wait_for_status(
        TOPIC, None, "blank", lambda: vehicle.send_frame(np.zeros((192, 320, 3), np.uint8))
    )
    assert status["rois"] == "off: no processed frame"


def make_publisher(client):
    ego_source = Mock(wraps=EgoStateSource(MountCache(""), target_frame="", odometry_topic="/odom"))
    ego_source.target_frame, ego_source.odometry_topic = "", "/odom"
    return ObjectPublisher(client.node, build_camera_topics(["/unused/image"])[0], ego_source), ego_source


def test_frame_without_a_subscriber_is_neither_transformed_nor_serialized(client):
    (publisher, ego_source), detections = make_publisher(client), Mock(spec=[])
    publisher.publish_frame(Header(), detections)  # reading any attribute of `detections` would raise
    ego_source.look_up_state.assert_not_called()


def test_missing_autoware_packages_disable_only_their_topics(client, monkeypatch):
    import_class = graph.import_message_class
    monkeypatch.setattr(
        graph, "import_message_class", lambda name: None if "perception" in name else import_class(name)
    )
    publisher, _ = make_publisher(client)
    publisher.publish_frame(Header(), make_tracked_detections([]))
    assert publisher.get_warnings() == ["no tracked_objects: autoware_perception_msgs is not installed"]
    metrics = publisher.get_metrics(is_unavailable=False)
    assert (metrics["detections_3d"], metrics["rois"]) == (
        "on",
        "off: tier4_perception_msgs is not installed",
    )
