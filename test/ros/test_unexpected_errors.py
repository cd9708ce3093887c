"""An exception that is not a DyoloError is logged with its traceback, and leaks nothing."""

import sys
from pathlib import Path

from support.ros_graph import ERROR, OK, SimulatedCamera
from support.ros_process import LoggedProcess, build_ros_arguments

# While FAULT_FILE exists, the second camera's image subscription and the tracker raise.
NODE_SCRIPT = """
import os
from rclpy.node import Node
from dyolo_ros.perception.stream import Stream
from dyolo_ros.ros import main

def inject_fault(owner, method_name, should_fail):
    method = getattr(owner, method_name)
    def call_or_raise(*args, **kwargs):
        if os.path.exists(os.environ["FAULT_FILE"]) and should_fail(args):
            raise KeyError(3)
        return method(*args, **kwargs)
    setattr(owner, method_name, call_or_raise)

inject_fault(Node, "create_subscription", lambda args: "/second/image" in args)
inject_fault(Stream, "finish", lambda args: True)
main.main()
"""


def count_threads(process):
    return len(list(Path(f"/proc/{process.popen.pid}/task").iterdir()))


def test_failed_activation_is_rolled_back_and_a_tracker_error_is_not_the_backends(
    client, model_path, tmp_path
):
    node_name, fault_path = "/dyolo_perception", tmp_path / "fault"
    arguments = build_ros_arguments(
        model=model_path, backend="openvino", autostart="false", cameras="/first/image,/second/image"
    )
    command = [sys.executable, "-c", NODE_SCRIPT, *arguments]
    with LoggedProcess(command, tmp_path / "log", FAULT_FILE=str(fault_path)) as node_process:
        assert client.change_state(node_name, "configure")
        initial_thread_count = count_threads(node_process)
        fault_path.touch()
        assert not client.change_state(node_name, "activate")
        assert "The activate transition failed: KeyError: 3\nTraceback" in node_process.read_log()
        client.wait_until(lambda: count_threads(node_process) <= initial_thread_count)
        fault_path.unlink()
        assert client.change_state(node_name, "activate")
        camera = SimulatedCamera(client, "/first/image", "/first/detections")
        client.wait_until(lambda: client.node.count_publishers("/second/detections") == 1)
        assert client.node.count_publishers("/first/detections") == 1

        fault_path.touch()
        client.wait_for_status(camera.topic, ERROR, "frame skipped: KeyError: 3", camera.send_frame)
        client.wait_for_status("backend", OK, on_poll=camera.send_frame)
        assert "frame skipped: KeyError: 3\nTraceback" in node_process.read_log()
