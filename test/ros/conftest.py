import pytest
import rclpy
from support.detectors import write_red_detector
from support.ros_graph import RosClient, SimulatedCamera
from support.ros_process import (
    FAULTY_NODE_COMMAND,
    LoggedProcess,
    build_ros_arguments,
    create_ros_environment,
)


@pytest.fixture(scope="session")
def ros_context():
    with pytest.MonkeyPatch.context() as monkeypatch:
        for name, value in create_ros_environment().items():
            monkeypatch.setenv(name, value)
        context = rclpy.Context()
        context.init()
        yield context
        context.shutdown()


@pytest.fixture
def client(ros_context):
    client = RosClient(ros_context)
    yield client
    client.close()


@pytest.fixture(scope="session")
def model_path(tmp_path_factory):
    return write_red_detector(tmp_path_factory.mktemp("model") / "red.onnx")


@pytest.fixture(scope="session")
def fault_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("fault") / "fault"
    path.write_text("")
    return path


@pytest.fixture
def set_fault_mode(fault_path):
    """Provide a function that injects a backend fault ("stall", "raise" or "nan"), or clears it with ""."""
    yield fault_path.write_text
    fault_path.write_text("")


@pytest.fixture(scope="module")
def node_process(ros_context, model_path, fault_path, tmp_path_factory):
    """Run one node for all tests of a module, and check that it then exits with 0 and no traceback."""
    cameras = "[/front/image_raw, /rear/image_raw/compressed, /side/image_raw]"
    arguments = build_ros_arguments(model=model_path, backend="openvino", cameras=cameras, camera_timeout=1)
    log_path = tmp_path_factory.mktemp("node") / "log"
    with LoggedProcess([*FAULTY_NODE_COMMAND, *arguments], log_path, FAULT_FILE=str(fault_path)) as process:
        yield process
        assert process.stop() == 0
        assert "Traceback" not in process.read_log()


@pytest.fixture
def front_camera(node_process, client):
    return SimulatedCamera(client, "/front/image_raw", "/front/detections")


@pytest.fixture
def rear_camera(node_process, client):
    return SimulatedCamera(client, "/rear/image_raw/compressed", "/rear/detections")
