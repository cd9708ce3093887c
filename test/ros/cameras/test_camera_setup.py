"""Rotated and masked cameras through DDS."""

import cv2
import pytest
from support.detectors import make_rotated_scene
from support.ros_graph import TRANSIENT_LOCAL, SimulatedCamera, get_xyxy
from support.ros_process import DYOLO_COMMAND, LoggedProcess, build_ros_arguments
from support.transforms import make_optical_quaternion, make_transform
from tf2_msgs.msg import TFMessage


@pytest.fixture(scope="module", autouse=True)
def rotated_node_process(ros_context, model_path, tmp_path_factory):
    directory = tmp_path_factory.mktemp("masks")
    cv2.imwrite(str(directory / "mask.png"), make_rotated_scene(270).mask)
    arguments = build_ros_arguments(
        model=model_path,
        cameras="[/left/image_raw, /right/image_raw]",
        camera_rotations="[270, -1]",
        camera_masks=f"[{directory / 'mask.png'}, {directory / 'mask.png'}]",
    )
    with LoggedProcess([*DYOLO_COMMAND, "node", *arguments], directory / "log"):
        yield


def has_exact_box(camera, scene):
    return get_xyxy(camera.send_and_wait(scene.frame).detections[0]) == pytest.approx(scene.xyxy, abs=0.1)


def test_parameters_rotate_and_mask_the_frame(client):
    scene = make_rotated_scene(270)
    assert has_exact_box(
        SimulatedCamera(client, "/left/image_raw", "/left/detections", frame=scene.frame), scene
    )


def test_static_transform_rotates_the_frame(client):
    scene = make_rotated_scene(270)
    camera = SimulatedCamera(client, "/right/image_raw", "/right/detections", frame=scene.frame)
    assert not has_exact_box(camera, scene)
    transforms = [make_transform("base_link", "optical", 1.0, make_optical_quaternion(270))]
    publisher = client.node.create_publisher(TFMessage, "/tf_static", TRANSIENT_LOCAL)
    publisher.publish(TFMessage(transforms=transforms))
    client.wait_until(lambda: has_exact_box(camera, scene))
