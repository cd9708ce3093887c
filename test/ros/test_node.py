"""Start-up, lifecycle transitions and shutdown of the node."""

import signal
import subprocess
import sys

import pytest
from builtin_interfaces.msg import Time
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo
from support.detectors import make_scene, write_constant_detector
from support.ros_graph import ERROR, SimulatedCamera, get_xyxy, make_image_message
from support.ros_process import (
    DYOLO_COMMAND,
    FAULTY_NODE_COMMAND,
    TIMEOUT_SECONDS,
    LoggedProcess,
    build_ros_arguments,
)

from dyolo_ros.resources import get_data_directory


@pytest.mark.parametrize(
    ("arguments", "expected_reason"),
    [
        (build_ros_arguments(dehaze="sometimes"), "dehaze must be one of auto, always, never"),
        (build_ros_arguments(min_score=2), "min_score must be from 0 to 1"),
        (build_ros_arguments(model=__file__), "test_node.py"),
        (build_ros_arguments(cameras="[/a/image, 'not a name']"), "invalid topic name"),
        (build_ros_arguments(cameras="/front/image_dehazed"), "/front/image_dehazed would be used twice"),
        (build_ros_arguments(camera_heights="[1.5, 1.5]"), "one entry per camera"),
        (build_ros_arguments(camera_heights="1.5,1.4"), "one entry per camera: expected 1, got 2"),
        (build_ros_arguments(use_sim_time="ture"), "use_sim_time"),
        (build_ros_arguments("--params-file", "missing.yaml"), "missing.yaml"),
        (["--model", "default"], "--ros-args -p"),
    ],
)
def test_invalid_argument_prints_one_error_line_and_exits_with_1(ros_context, arguments, expected_reason):
    result = subprocess.run(
        [*DYOLO_COMMAND, "node", *arguments], capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    assert result.returncode == 1
    (line,) = [line for line in result.stderr.splitlines() if "[rcl]" not in line]  # rcl logs its settings
    assert line.startswith("error: ") and expected_reason in line


def test_default_configuration_publishes_detections_and_sigterm_exits_with_0(client, tmp_path):
    arguments = build_ros_arguments(
        "--params-file", get_data_directory("config") / "perception.yaml", min_score=0, clases="[]"
    )
    with LoggedProcess([*DYOLO_COMMAND, "node", *arguments], tmp_path / "log") as node_process:
        assert SimulatedCamera(client, "/camera/image_raw", "/camera/detections").send_and_wait().detections
        assert node_process.stop(signal.SIGTERM) == 0
    assert "Did you mean classes?" in node_process.read_log()


def test_sigint_during_inference_waits_for_completion_and_exits_with_0(
    client, model_path, set_fault_mode, fault_path, tmp_path
):
    command = [*FAULTY_NODE_COMMAND, *build_ros_arguments(model=model_path, backend="openvino")]
    with LoggedProcess(command, tmp_path / "log", FAULT_FILE=str(fault_path)) as node_process:
        camera = SimulatedCamera(client, "/camera/image_raw", "/camera/detections")
        set_fault_mode("stall")
        client.wait_for_status("backend", ERROR, "stalled", camera.send_frame)
        node_process.popen.send_signal(signal.SIGINT)
        client.wait_until(lambda: not camera.publisher.get_subscription_count())
        node_process.popen.send_signal(signal.SIGINT)  # as `ros2 launch` does
        assert node_process.popen.poll() is None
        set_fault_mode("")
        assert node_process.popen.wait(TIMEOUT_SECONDS) == 0
    assert "Traceback" not in node_process.read_log()


def test_dds_threads_stop_before_process_exit(client, model_path, tmp_path):
    script = (
        "import gc, pathlib; gc.disable(); from dyolo_ros.ros.main import main; main();"
        "print('threads:', *(path.read_text().strip() "
        "for path in pathlib.Path('/proc/self/task').glob('*/comm')))"
    )
    with LoggedProcess(
        [sys.executable, "-c", script, *build_ros_arguments(model=model_path)], tmp_path / "log"
    ) as node_process:
        SimulatedCamera(client, "/camera/image_raw", "/camera/detections").send_and_wait()
        assert node_process.stop() == 0
    assert "dds.udp" not in node_process.read_log().split("threads:")[1]


def test_lifecycle_transitions_control_the_node(client, model_path, tmp_path):
    node_name = "/managed"
    arguments = build_ros_arguments("-r", "__node:=managed", model=model_path, autostart="false")
    with LoggedProcess([*DYOLO_COMMAND, "node", *arguments], tmp_path / "log") as node_process:
        assert client.get_state(node_name) == "unconfigured"
        service_client = client.node.create_client(ChangeState, f"{node_name}/change_state")
        client.wait_until(service_client.service_is_ready)
        service_client.call_async(
            ChangeState.Request(transition=Transition(id=Transition.TRANSITION_ACTIVATE))
        )
        # The transition is invalid in this state, which crashes a default rclpy node.
        client.wait_until(lambda: "ERROR" in node_process.read_log())
        assert client.set_parameters(node_name, classes=["zebra"]) == []
        assert not client.change_state(node_name, "configure")
        assert "zebra" in node_process.read_log()
        assert client.set_parameters(node_name, classes=["car"]) == []
        for _ in range(2):
            assert client.change_state(node_name, "configure") and client.change_state(node_name, "activate")
            camera = SimulatedCamera(client, "/camera/image_raw", "/camera/detections")
            assert camera.send_and_wait().detections
            assert client.change_state(node_name, "deactivate")
            client.wait_until(lambda camera=camera: not camera.publisher.get_subscription_count())
            assert client.change_state(node_name, "cleanup")
        assert client.change_state(node_name, "shutdown")
        assert client.get_state(node_name) == "finalized"
        assert node_process.stop() == 0


def test_namespace_remapping_sim_time_and_configured_mount_are_applied(client, tmp_path):
    rider_predictions = [  # the boxes extend past the bottom edge of the frame
        (80, 70, 20, 70, 0.9, 0),
        (80, 70, 22, 70, 0, 0.8),
        (0, 0, 0, 0, 0, 0),
    ]
    arguments = build_ros_arguments(
        *(
            "-r",
            "__ns:=/car",
            "-r",
            "camera/image:=/driver/image/compressed",
            "-r",
            "camera/detections:=/objects",
        ),
        model=write_constant_detector(tmp_path / "rider.onnx", rider_predictions),
        cameras="camera/image",
        camera_heights=1.5,
        use_sim_time="true",
    )
    with LoggedProcess([*DYOLO_COMMAND, "node", *arguments], tmp_path / "log"):
        client.wait_for_status("backend")  # published before the first /clock message
        camera = SimulatedCamera(client, "/driver/image/compressed", "/objects")
        person, bicycle = camera.send_and_wait().detections
        class_ids = [detection.results[0].hypothesis.class_id for detection in (person, bicycle)]
        assert class_ids == ["person", "bicycle"]
        assert get_xyxy(person) == pytest.approx([140, 70, 180, 192])
        client.wait_until(lambda: client.node.count_publishers("/car/camera/visibility"))

        clock_publisher = client.create_matched_publisher(Clock, "/clock")
        camera_info_publisher = client.create_matched_publisher(CameraInfo, "/driver/camera_info")

        def publish_messages():
            clock_publisher.publish(Clock(clock=Time(sec=1000, nanosec=250_000_000)))
            camera_info_publisher.publish(
                CameraInfo(width=320, height=192, k=[400.0, 0.0, 160.0, 0.0, 400.0, 96.0, 0.0, 0.0, 1.0])
            )
            message = make_image_message(make_scene(), compressed=True)
            message.header.stamp = Time(sec=1000)
            camera.send_frame(message)

        client.wait_until(
            lambda: client.wait_for_status(camera.topic, on_poll=publish_messages)["latency_ms"] == "250.0"
        )
        status = client.wait_for_status(camera.topic, on_poll=publish_messages)
        assert status["ranging"] == "by object height and road"


def test_missing_dependency_prints_one_error_line():
    script = "import sys; sys.modules['onnx'] = None; from dyolo_ros.ros.main import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=TIMEOUT_SECONDS
    )
    assert result.returncode == 1
    expected_message = f"{sys.executable} cannot import onnx: build with the venv's `python -m colcon`"
    assert result.stderr == f"error: {expected_message}\n"
