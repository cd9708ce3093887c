"""The node's outputs for frames that another process publishes."""

import numpy as np
import pytest
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Float32
from support.detectors import make_scene
from support.ros_graph import (
    BEST_EFFORT,
    RELIABLE,
    TRANSIENT_LOCAL,
    SimulatedCamera,
    get_xyxy,
    make_image_message,
)
from support.transforms import OPTICAL_ROTATION, make_transform
from tf2_msgs.msg import TFMessage
from visualization_msgs.msg import MarkerArray

CAMERA_INFO = CameraInfo(width=320, height=192, k=[400.0, 0.0, 160.0, 0.0, 400.0, 60.0, 0.0, 0.0, 1.0])


def get_first_pose(result):
    return result.detections[0].results[0].pose


def test_boxes_are_in_source_pixels_and_have_the_image_header(front_camera, rear_camera):
    for camera, frame, box in (
        (front_camera, make_scene(), (100, 60, 180, 140)),
        (rear_camera, make_scene(1280, 720, (400, 240, 720, 560)), (400, 240, 720, 560)),
    ):
        result = camera.send_and_wait(frame)  # matches the result by its header
        (detection,) = result.detections
        assert detection.header == result.header
        assert detection.results[0].hypothesis.class_id == "car"
        assert get_xyxy(detection) == pytest.approx(box, abs=len(frame) / 80)


def test_frame_without_objects_publishes_an_empty_array(front_camera):
    frame = make_scene()
    frame[..., 2] = 0
    assert front_camera.send_and_wait(frame).detections == []


def test_track_ids_are_stable_and_empty_when_tracking_is_disabled(front_camera, client):
    track_ids = {
        front_camera.send_and_wait(make_scene(box=(100 + x, 60, 180 + x, 140))).detections[0].id
        for x in range(0, 10, 2)
    }
    assert len(track_ids) == 1 and track_ids != {""}
    assert client.set_parameters(tracking=False) == []
    assert front_camera.send_and_wait().detections[0].id == ""
    assert client.set_parameters(tracking=True) == []


def test_first_frame_of_each_new_publisher_is_processed_exactly_once(front_camera):
    headers = []
    for qos in (BEST_EFFORT, RELIABLE, RELIABLE, BEST_EFFORT, TRANSIENT_LOCAL, BEST_EFFORT):
        front_camera.recreate_publisher(qos)
        headers += [front_camera.send_and_wait(make_scene(64, 48, (8, 8, 24, 24))).header for _ in range(3)]
    assert [result.header for result in front_camera.results] == headers


@pytest.mark.parametrize(("qos", "qos_description"), [(RELIABLE, "reliable"), (BEST_EFFORT, "best effort")])
def test_qos_matches_a_publisher_created_after_a_period_without_publishers(
    front_camera, client, qos, qos_description
):
    client.node.destroy_publisher(front_camera.publisher)
    front_camera.publisher = None
    client.wait_until(lambda: client.wait_for_status(front_camera.topic)["qos"] == "no publisher")
    front_camera.recreate_publisher(qos)
    repeated_message = make_image_message(make_scene(64, 48, (8, 8, 24, 24)))
    for frame_count in (1, 2, 3):  # identical messages, including the stamp
        front_camera.send_frame(repeated_message)
        client.wait_until(lambda frame_count=frame_count: len(front_camera.results) >= frame_count)
    client.wait_until(lambda: client.wait_for_status(front_camera.topic)["qos"] == qos_description)
    assert len(front_camera.results) == 3
    assert front_camera.publisher.get_subscription_count() == 1  # each frame is transmitted once


def test_only_the_latest_frame_of_each_camera_is_queued(front_camera, rear_camera, client, set_fault_mode):
    initial_dropped_count = int(client.wait_for_status(front_camera.topic)["frames_dropped"])
    set_fault_mode("stall")
    first_header = front_camera.send_frame()
    client.wait_for_status("backend", substring="stalled")
    sent_headers = []

    def send_frame():
        sent_headers.append(front_camera.send_frame())

    def get_dropped_count():
        return int(client.wait_for_status(front_camera.topic, on_poll=send_frame)["frames_dropped"])

    client.wait_until(lambda: get_dropped_count() > initial_dropped_count)
    rear_header = rear_camera.send_frame()
    client.wait_for_status(front_camera.topic)
    client.wait_for_status(front_camera.topic)
    set_fault_mode("")
    client.wait_until(
        lambda: rear_camera.get_results(rear_header) and front_camera.get_results(sent_headers[-1])
    )
    assert [result.header for result in front_camera.results] == [first_header, sent_headers[-1]]


def test_camera_info_enables_ranging_and_markers(front_camera, client):
    assert get_first_pose(front_camera.send_and_wait()).covariance[14] >= 1e6
    marker_arrays = client.collect_messages(MarkerArray, "/front/detections/markers")
    camera_info_publisher = client.node.create_publisher(CameraInfo, "/front/camera_info", TRANSIENT_LOCAL)
    camera_info_publisher.publish(CAMERA_INFO)  # only once, before the node has matched the publisher
    client.wait_until(lambda: get_first_pose(front_camera.send_and_wait()).covariance[14] < 10)
    position = get_first_pose(front_camera.send_and_wait()).pose.position
    assert position.z == pytest.approx(400 * 1.55 / 80, rel=0.25)  # a car is about 1.55 m high
    marker_array = client.wait_until(
        lambda: [array for array in marker_arrays if len(array.markers) == 3], front_camera.send_frame
    )[0]
    assert marker_array.markers[1].pose.position.z == pytest.approx(position.z, rel=0.05)
    assert marker_array.markers[1].header.frame_id == "optical"

    camera_info_publisher.publish(CameraInfo())
    client.wait_until(lambda: get_first_pose(front_camera.send_and_wait()).covariance[14] >= 1e6)
    # Older reports can still be queued.
    client.wait_until(lambda: "not calibrated" in client.wait_for_status(front_camera.topic)["ranging"])


def test_static_transform_enables_ground_plane_ranging(node_process, client):
    side_camera = SimulatedCamera(client, "/side/image_raw", "/side/detections")
    client.create_matched_publisher(CameraInfo, "/side/camera_info").publish(CAMERA_INFO)
    client.wait_until(lambda: get_first_pose(side_camera.send_and_wait()).covariance[14] < 10)
    depth_without_mount = get_first_pose(side_camera.send_and_wait()).pose.position.z
    # At this camera height, the bottom edge of the box projects to 9.5 m.
    transforms = [make_transform("base_footprint", "optical", 1.9, OPTICAL_ROTATION)]
    client.node.create_publisher(TFMessage, "/tf_static", TRANSIENT_LOCAL).publish(
        TFMessage(transforms=transforms)
    )
    client.wait_until(
        lambda: "road" in client.wait_for_status(side_camera.topic, on_poll=side_camera.send_frame)["ranging"]
    )
    assert depth_without_mount < get_first_pose(side_camera.send_and_wait()).pose.position.z < 9.6


def test_debug_images_are_downscaled_and_rate_limited(rear_camera, client):
    frame = make_scene(1280, 720, (400, 240, 720, 560))
    assert client.set_parameters(debug_size=320) == []
    for topic in ("/rear/detections/image", "/rear/image_dehazed"):
        debug_images = client.collect_messages(Image, topic)
        debug_image = client.wait_until(
            lambda messages=debug_images: messages and messages[0], lambda: rear_camera.send_and_wait(frame)
        )
        assert (debug_image.width, debug_image.height, debug_image.encoding) == (320, 180, "bgr8")
        assert rear_camera.get_results(debug_image.header)
        assert np.abs(np.reshape(debug_image.data, (180, 320, 3)) - frame[2::4, 2::4].astype(int)).max() > 10
    assert client.set_parameters(debug_rate=0.1) == []
    sent_headers = [rear_camera.send_and_wait().header for _ in range(10)]
    client.wait_for_status(rear_camera.topic)
    assert sum(debug_image.header in sent_headers for debug_image in debug_images) <= 1
    assert client.set_parameters(debug_rate=10, debug_size=640) == []


def test_visibility_is_published_for_processed_frames(front_camera, client):
    visibility_messages = client.collect_messages(Float32, "/front/visibility")
    visibilities = client.wait_until(
        lambda: [message.data for message in visibility_messages if message.data > 0], front_camera.send_frame
    )
    assert visibilities[0] <= 1
