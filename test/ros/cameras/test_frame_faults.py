"""Over DDS, a frame without a scene gets ERROR and no array, and a degraded one WARN and less visibility."""

import itertools

import numpy as np
import pytest
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Float32
from support import frame_faults
from support.photographs import read_photograph
from support.ros_graph import ERROR, WARN, make_image_message

from dyolo_ros.perception.visibility.estimation import estimate_visibility

PHOTOGRAPH = read_photograph(frame_faults.WIDTH, frame_faults.HEIGHT)


def assert_frame_is_rejected(client, camera, message, expected_cause):
    message.header = make_image_message().header
    visibility_messages = client.collect_messages(Float32, f"/{camera.topic.split('/')[1]}/visibility")
    client.wait_for_status(camera.topic, ERROR, expected_cause, lambda: camera.send_frame(message))
    client.wait_until(lambda: visibility_messages, lambda: camera.send_frame(message))
    assert {visibility.data for visibility in visibility_messages} == {0}
    assert camera.send_and_wait().detections
    assert not camera.get_results(message.header)


@pytest.mark.parametrize("name", frame_faults.RAW_FAULTS)
def test_corrupt_raw_frame_is_rejected_with_its_cause(front_camera, client, name):
    get_fields, expected_cause = frame_faults.RAW_FAULTS[name]
    fields = get_fields(PHOTOGRAPH)
    data = fields.pop("data")
    message = Image(**fields)
    message.data.frombytes(data)
    assert_frame_is_rejected(client, front_camera, message, expected_cause)


def test_jpeg_with_lost_data_is_rejected(rear_camera, client):
    message = CompressedImage(format="jpeg", data=frame_faults.make_jpeg_with_lost_data(PHOTOGRAPH))
    assert_frame_is_rejected(client, rear_camera, message, "corrupt or truncated")


@pytest.mark.parametrize(
    ("expected_warning", "image", "buffer_count", "age_seconds"),
    [
        ("the lens is wet, dirty or partly covered", frame_faults.cover_left_third(PHOTOGRAPH), 1000, 0),
        ("Set camera_rotations", np.rot90(PHOTOGRAPH), 1000, 0),
        ("frozen", PHOTOGRAPH, 2, 0),
        ("stale", PHOTOGRAPH, 1000, 30),
    ],
    ids=["obstructed", "rotated", "frozen", "stale"],
)
def test_degraded_frame_is_processed_with_a_warning_and_lower_visibility(
    front_camera, client, expected_warning, image, buffer_count, age_seconds
):
    seeds = itertools.cycle(range(buffer_count))

    def send_frame():
        message = make_image_message(frame_faults.add_sensor_noise(image, next(seeds)))
        message.header.stamp.sec -= age_seconds
        front_camera.send_and_wait(message)

    status = client.wait_for_status(front_camera.topic, WARN, expected_warning, send_frame)
    assert 0 < float(status["visibility"]) < 0.7 * estimate_visibility(PHOTOGRAPH).visibility
