"""A blocked native call never leaves a process that only SIGKILL ends."""

import signal
import sys

import pytest
from sensor_msgs.msg import Image
from support.ros_graph import ERROR, make_image_message
from support.ros_process import TIMEOUT_SECONDS, LoggedProcess, build_ros_arguments

# `block` calls libc without the GIL, and like a hung driver call it does not return on a signal.
NODE_SCRIPT = """
import atexit, ctypes
from dyolo_ros.backends.openvino import OpenVinoRunner
from dyolo_ros.ros import main, shutdown
from dyolo_ros.ros.cameras import worker

def block(*_, **__):
    print("blocked", flush=True)
    mutex = ctypes.create_string_buffer(64)
    for _ in range(2):
        ctypes.CDLL(None).pthread_mutex_lock(mutex)

{setup}
main.main()
"""


def start_node(setup, model_path, tmp_path):
    arguments = build_ros_arguments(model=model_path, backend="openvino")
    return LoggedProcess(
        [sys.executable, "-c", NODE_SCRIPT.format(setup=setup), *arguments], tmp_path / "log"
    )


def test_blocked_inference_exits_with_1_without_running_finalizers(client, model_path, tmp_path):
    setup = "OpenVinoRunner.__call__ = block; atexit.register(block); worker.STOP_TIMEOUT_SECONDS = 0.1"
    with start_node(setup, model_path, tmp_path) as node_process:
        publisher = client.create_matched_publisher(Image, "/camera/image_raw")
        client.wait_for_status("backend", ERROR, "stalled", lambda: publisher.publish(make_image_message()))
        assert node_process.stop(signal.SIGTERM) == 1
    assert node_process.read_log().count("blocked") == 1
    assert "the inference thread did not stop within 0.1 s" in node_process.read_log()


@pytest.mark.parametrize(
    ("setup", "ready_text"),
    [("OpenVinoRunner.__init__ = block", "blocked"), ("OpenVinoRunner.close = block", "Reading")],
    ids=["start-up", "shutdown"],
)
def test_blocked_main_thread_exits_with_1_and_its_traceback(client, model_path, tmp_path, setup, ready_text):
    with start_node(f"{setup}; shutdown.SHUTDOWN_TIMEOUT_SECONDS = 2", model_path, tmp_path) as node_process:
        client.wait_until(lambda: ready_text in node_process.read_log())
        node_process.popen.send_signal(signal.SIGTERM)
        assert node_process.popen.wait(TIMEOUT_SECONDS) == 1
    assert "Timeout (0:00:02)" in node_process.read_log() and " in block" in node_process.read_log()
