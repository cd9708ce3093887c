"""Every failure is reported, and none publishes an empty detection array."""

import signal
import sys

import numpy as np
import pytest
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Float32
from support.detectors import make_scene
from support.photographs import read_photograph
from support.ros_graph import BEST_EFFORT, ERROR, WARN, SimulatedCamera, make_image_message
from support.ros_process import LoggedProcess, build_ros_arguments

OVERLAY_SUBSCRIBER_SCRIPT = """
import rclpy
from sensor_msgs.msg import Image
rclpy.init()
node = rclpy.create_node("viewer")
node.create_subscription(Image, "/rear/detections/image", lambda _: print("received", flush=True), 10)
rclpy.spin(node)
"""

NODE_WITHOUT_PERIODIC_REPORTS_SCRIPT = """
from dyolo_ros.ros import main
from dyolo_ros.ros.diagnostics import publisher
assert publisher._REPORT_PERIOD_SECONDS
publisher._REPORT_PERIOD_SECONDS = float("inf")
main.main()
"""


def make_invalid_message(**fields):
    message = make_image_message()
    for name, value in fields.items():
        setattr(message, name, value)
    return message


def test_topic_without_a_publisher_reports_an_error_that_lists_the_image_topics(node_process, client):
    client.node.create_publisher(Image, "/left/image", BEST_EFFORT)
    client.wait_for_status("/side/image_raw", ERROR, "/left/image (best effort)")
    client.wait_until(lambda: "/left/image (best effort)" in node_process.read_log())
    assert client.wait_until(client.collect_messages(Float32, "/side/visibility").copy)[0].data == 0


def test_topic_type_mismatch_is_reported(node_process, client):
    client.node.create_publisher(Float32, "/side/image_raw", BEST_EFFORT)
    client.wait_for_status("/side/image_raw", ERROR, "the topic type is std_msgs/msg/Float32")


@pytest.mark.parametrize(
    ("make_message", "expected_reason"),
    [
        (lambda: make_invalid_message(height=200), "expected at least 192,000 bytes"),
        (lambda: make_invalid_message(width=100_000, height=100_000), "above the limit"),
        (lambda: make_invalid_message(encoding="32FC1"), "32FC1"),
        (lambda: make_image_message(np.full((48, 64, 3), 255, np.uint8)), "blank"),
    ],
)
def test_invalid_frame_is_logged_and_publishes_no_detections(
    node_process, front_camera, rear_camera, client, make_message, expected_reason
):
    invalid_header = front_camera.send_frame(make_message())
    assert client.wait_for_status(front_camera.topic, ERROR, expected_reason)["visibility"] == "0.0"
    assert rear_camera.send_and_wait().detections and front_camera.send_and_wait().detections
    assert not front_camera.get_results(invalid_header)
    assert expected_reason in node_process.read_log()


def test_changed_error_message_is_published_before_the_periodic_report(client, model_path, tmp_path):
    arguments = build_ros_arguments(
        model=model_path, backend="openvino", cameras="/top/image_raw", camera_timeout=60
    )
    with LoggedProcess(
        [sys.executable, "-c", NODE_WITHOUT_PERIODIC_REPORTS_SCRIPT, *arguments], tmp_path / "log"
    ):
        camera = SimulatedCamera(client, "/top/image_raw", "/top/detections")
        for frame, expected_reason in (
            (make_invalid_message(height=200), "192,000 bytes"),
            (make_invalid_message(encoding="32FC1"), "32FC1"),
        ):
            camera.send_frame(frame)
            client.wait_for_status(camera.topic, ERROR, expected_reason)


def test_corrupt_jpeg_publishes_no_detections(rear_camera, client):
    invalid_header = rear_camera.send_frame(CompressedImage(format="jpeg", data=b"\xff\xd8\xff"))
    client.wait_for_status(rear_camera.topic, ERROR, "not an image")
    assert rear_camera.send_and_wait().detections
    assert not rear_camera.get_results(invalid_header)


@pytest.mark.parametrize(
    ("fault_mode", "expected_reason"), [("raise", "the device is unavailable"), ("nan", "not finite")]
)
def test_backend_error_publishes_visibility_0_and_no_detections(
    front_camera, client, set_fault_mode, fault_mode, expected_reason
):
    visibility_messages = client.collect_messages(Float32, "/front/visibility")
    set_fault_mode(fault_mode)
    client.wait_for_status("backend", ERROR, expected_reason, front_camera.send_frame)
    client.wait_until(lambda: visibility_messages, front_camera.send_frame)
    assert front_camera.results == []
    assert {message.data for message in visibility_messages} == {0}
    set_fault_mode("")
    assert front_camera.send_and_wait().detections


def test_stalled_worker_reports_an_error_and_visibility_0_while_frames_arrive(
    front_camera, client, set_fault_mode
):
    visibility_messages = client.collect_messages(Float32, "/front/visibility")
    set_fault_mode("stall")
    client.wait_for_status(front_camera.topic, ERROR, "stalled", front_camera.send_frame)
    client.wait_for_status("backend", ERROR, "stalled", clear_history=False)
    assert client.wait_until(lambda: visibility_messages, front_camera.send_frame)[-1].data == 0


def test_frozen_dark_and_foggy_frames_are_processed_with_a_warning(front_camera, client):
    rng = np.random.default_rng(0)
    for condition, make_frame in (
        ("frozen", make_scene),
        ("dark", lambda: read_photograph(320, 192) // 14 + rng.integers(0, 2, (192, 320, 3), np.uint8)),
        ("fog", lambda: make_scene() // 5 + rng.integers(150, 152, (192, 320, 3), np.uint8)),
    ):
        client.wait_for_status(
            front_camera.topic,
            WARN,
            condition,
            lambda make_frame=make_frame: front_camera.send_and_wait(make_frame()),
        )


def test_diagnostics_contain_rates_latency_and_backend(front_camera, client):
    def send_stamped_frame():
        message = make_image_message()
        message.header.stamp = client.node.get_clock().now().to_msg()
        front_camera.send_and_wait(message)

    for _ in range(50):
        send_stamped_frame()
    metrics = client.wait_for_status(front_camera.topic, on_poll=send_stamped_frame)
    assert float(metrics["input_rate_hz"]) > 0 and float(metrics["output_rate_hz"]) > 0
    assert 0 < float(metrics["latency_ms"]) <= float(metrics["latency_max_ms"]) < 60_000
    backend_values = client.wait_for_status("backend")
    assert backend_values["backend"] == "openvino"
    assert backend_values["precision"] in ("fp32", "fp16", "bf16")


def test_loss_of_large_best_effort_frames_is_reported_with_the_profile_path(front_camera, client):
    """Overflow Fast DDS's default 0.5 MB shared memory segment faster than the node can read it."""
    front_camera.recreate_publisher(BEST_EFFORT)
    small_image, large_image = make_scene(64, 48, (8, 8, 24, 24)), make_scene(1920, 1080)
    client.wait_for_status(
        front_camera.topic,
        None,
        "frames are lost before",
        lambda: (front_camera.send_frame(large_image), front_camera.send_frame(small_image)),
    )
    assert (
        "large_images_localhost.xml"
        in client.wait_for_status(front_camera.topic, ERROR, "no frames")["message"]
    )


def test_blocked_debug_subscriber_does_not_delay_detections(rear_camera, client, tmp_path):
    frame = make_scene(1280, 720)
    with LoggedProcess(
        [sys.executable, "-c", OVERLAY_SUBSCRIBER_SCRIPT], tmp_path / "log"
    ) as subscriber_process:
        client.wait_until(
            lambda: "received" in subscriber_process.read_log(), lambda: rear_camera.send_and_wait(frame)
        )
        subscriber_process.popen.send_signal(signal.SIGSTOP)
        try:
            assert all(rear_camera.send_and_wait(frame).detections for _ in range(60))
        finally:
            subscriber_process.popen.send_signal(signal.SIGCONT)
