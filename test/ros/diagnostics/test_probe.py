import itertools
import sys

import cv2
import numpy as np
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from support.detectors import make_scene
from support.photographs import read_photograph
from support.ros_graph import BEST_EFFORT, TRANSIENT_LOCAL, make_image_message
from support.ros_process import DYOLO_COMMAND, LoggedProcess
from support.transforms import make_optical_quaternion, make_transform
from support.video import encode_packets
from tf2_msgs.msg import TFMessage

from dyolo_ros.imaging.rotation import rotate_image
from dyolo_ros.perception.visibility.estimation import estimate_visibility
from dyolo_ros.resources import get_data_directory

LARGE_IMAGE_PUBLISHER_SCRIPT = """
import time, rclpy
from sensor_msgs.msg import Image
rclpy.init()
node = rclpy.create_node("camera")
publisher = node.create_publisher(Image, "/large/image", rclpy.qos.qos_profile_sensor_data)
message = Image(height=1080, width=1920, step=5760, encoding="bgr8")
message.data.frombytes(bytes(1080 * 5760))
while rclpy.ok():
    message.header.stamp.sec += 1
    publisher.publish(message)
    time.sleep(0.1)
"""


def test_doctor_reports_the_status_of_each_camera(client, model_path, tmp_path):
    valid_publisher, blank_publisher, cropped_publisher = (
        client.node.create_publisher(Image, f"/{name}/image", BEST_EFFORT)
        for name in ("valid", "blank", "cropped")
    )
    camera_info_publishers = [
        client.node.create_publisher(CameraInfo, f"/{name}/camera_info", 1) for name in ("valid", "cropped")
    ]

    def publish_messages():
        valid_publisher.publish(make_image_message(make_scene()))
        blank_publisher.publish(make_image_message(np.zeros((48, 64, 3), np.uint8)))
        cropped_publisher.publish(make_image_message(make_scene(width=256)))
        for publisher in camera_info_publishers:
            publisher.publish(
                CameraInfo(width=320, height=192, k=[400.0, 0.0, 160.0, 0.0, 400.0, 96.0, 0.0, 0.0, 1.0])
            )

    topics = ["/valid/image", "/blank/image", "/cropped/image", "/typo/image"]
    with LoggedProcess(
        [*DYOLO_COMMAND, "doctor", *topics, "--model", model_path, "--backend", "openvino"], tmp_path / "log"
    ) as doctor_process:
        client.wait_until(lambda: doctor_process.popen.poll() is not None, publish_messages)
    assert doctor_process.popen.returncode == 1
    for expected_text in (
        "ms a frame with openvino",
        "OK     /valid/image: 320x192 bgr8",
        "OK     /valid/image: calibrated",
        "/cropped/image: ranging disabled: the calibration's 320x192 and the frame's 256x192",
        "ERROR  /blank/image: the image is blank",
        "WARN   /blank/image: ranging disabled: publish CameraInfo on /blank/camera_info",
        "ERROR  /typo/image: no frames: nothing publishes this topic",
        "/valid/image (best effort)",
    ):
        assert expected_text in doctor_process.read_log()


def test_doctor_applies_the_rotation_and_the_mask(client, model_path, tmp_path):
    upright_image, mask = read_photograph(640, 272), np.full((272, 640), 255, np.uint8)
    upright_image[160:] = mask[160:] = 0  # a bonnet
    image, mask_path = rotate_image(upright_image, 90), tmp_path / "mask.png"
    cv2.imwrite(str(mask_path), rotate_image(mask, 90))
    topics = ["/option/image", "/tf/image", "/unmasked/image", "/mismatched/image"]
    publishers = [client.node.create_publisher(Image, topic, BEST_EFFORT) for topic in topics]
    transform = make_transform("road", "optical", 1.5, make_optical_quaternion(270))
    client.node.create_publisher(TFMessage, "/tf_static", TRANSIENT_LOCAL).publish(
        TFMessage(transforms=[transform])
    )

    def publish_messages():
        for publisher, frame in zip(publishers, (image, image, image, upright_image), strict=True):
            message = make_image_message(frame)
            message.header.frame_id = "optical" if publisher.topic_name == "/tf/image" else "unknown"
            publisher.publish(message)

    options = [f"--camera-rotation={rotation}" for rotation in (270, -1, 270, 0)]
    options += [f"--camera-mask={path}" for path in (mask_path, mask_path, "", mask_path)]
    command = [*DYOLO_COMMAND, "doctor", *topics, *options, "--ground-frame=road", "--model", model_path]
    with LoggedProcess(command, tmp_path / "log") as doctor_process:
        client.wait_until(lambda: doctor_process.popen.poll() is not None, publish_messages)

    estimate = estimate_visibility(upright_image, mask=mask, rotation=270)
    expected_text = f"{estimate.visibility:.2f} ({estimate.condition.value}), after a rotation by 270 degrees"
    log = doctor_process.read_log()
    assert [line.split()[1] for line in log.splitlines() if expected_text in line] == [
        "/option/image:",
        "/tf/image:",
    ]
    assert "ERROR  /mismatched/image: the camera mask" in log


def test_doctor_rejects_a_rotation_without_topics(dyolo):
    result = dyolo("doctor", "--camera-rotation=90")
    assert (result.code, result.out) == (1, "")
    assert "require the image topics" in result.err


def test_doctor_runs_the_other_checks_without_ros(dyolo, monkeypatch, model_path):
    monkeypatch.setitem(sys.modules, "vision_msgs.msg", None)
    result = dyolo("doctor", "--model", model_path, "--backend", "openvino")
    assert result.code == 0
    assert "WARN   ROS" in result.out and "apt install ros-$ROS_DISTRO-vision-msgs" in result.out
    result = dyolo("doctor", "--model", "missing.onnx")
    assert result.code == 1
    assert "ERROR  model" in result.out and "missing.onnx" in result.out


def test_large_image_profile_delivers_large_best_effort_frames(client, tmp_path):
    profile_path = str(get_data_directory("config") / "large_images_localhost.xml")
    command = [sys.executable, "-c", LARGE_IMAGE_PUBLISHER_SCRIPT]
    with LoggedProcess(command, tmp_path / "log", FASTRTPS_DEFAULT_PROFILES_FILE=profile_path):
        frames = client.collect_messages(Image, "/large/image", BEST_EFFORT)
        client.wait_until(lambda: len(frames) >= 10)
    sequence_numbers = [frame.header.stamp.sec for frame in frames]
    assert len(sequence_numbers) >= 0.8 * (sequence_numbers[-1] - sequence_numbers[0] + 1)


def test_doctor_decodes_a_video_topic(client, model_path, tmp_path):
    publisher = client.node.create_publisher(CompressedImage, "/video/h264", 100)
    packets = itertools.cycle(packet for _, packet in encode_packets("h264", 24, 8))
    with LoggedProcess(
        [*DYOLO_COMMAND, "doctor", "/video/h264", "--model", model_path], tmp_path / "log"
    ) as doctor_process:
        client.wait_until(
            lambda: doctor_process.popen.poll() is not None,
            lambda: publisher.publish(CompressedImage(format="h264", data=next(packets))),
        )
    assert "320x192 compressed" in " ".join(doctor_process.read_log().split())
