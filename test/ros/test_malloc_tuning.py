import subprocess
import sys

from support.ros_process import TIMEOUT_SECONDS, build_ros_arguments

LIFECYCLE_SCRIPT = """
import gc, sys, weakref
from dyolo_ros.ros.context import open_ros_context
from dyolo_ros.ros.node import PerceptionNode
gc.disable()
with open_ros_context(sys.argv[1:]):
    node = PerceptionNode()
    node.configure_and_activate()
    camera, pipeline = weakref.ref(node._camera_manager.cameras[0]), weakref.ref(node._pipeline)
    node.trigger_deactivate()
    print(camera() is None, pipeline() is None)
    node.trigger_cleanup()
    print(pipeline() is None)
    node.close()
"""


def test_transitions_free_the_cameras_and_the_model_without_automatic_collection(ros_context, model_path):
    command = [
        sys.executable,
        "-c",
        LIFECYCLE_SCRIPT,
        *build_ros_arguments(model=model_path, backend="openvino"),
    ]
    output = subprocess.check_output(command, text=True, timeout=TIMEOUT_SECONDS)
    assert output.split() == ["True", "False", "True"]
