"""Cameras of different aspect ratios in one node, through DDS."""

import pytest
from support.detectors import make_scene
from support.dynamic_detector import write_dynamic_detector
from support.ros_graph import SimulatedCamera, get_xyxy
from support.ros_process import DYOLO_COMMAND, LoggedProcess, build_ros_arguments

BOX = (100, 60, 180, 140)


@pytest.mark.parametrize(
    ("parameters", "expected_heights"), [({}, (64, 160)), ({"input_size": "256x128"}, (128, 128))]
)
def test_each_camera_gets_its_input_size(client, tmp_path, parameters, expected_heights):
    model_path, frames = (
        write_dynamic_detector(tmp_path / "m.onnx"),
        (make_scene(672, 192), make_scene(192, 320)),
    )
    arguments = build_ros_arguments(
        model=model_path,
        backend="openvino",
        cameras="[/wide/image_raw, /tall/image_raw]",
        tracking="false",
        **parameters,
    )
    with LoggedProcess([*DYOLO_COMMAND, "node", *arguments], tmp_path / "log") as process:
        for name, frame, expected_height in zip(("wide", "tall"), frames, expected_heights, strict=True):
            camera = SimulatedCamera(client, f"/{name}/image_raw", f"/{name}/detections", frame=frame)

            def has_expected_size(camera=camera, frame=frame, expected_height=expected_height):
                frame[:8, :, 0] += 1  # so that the camera does not look frozen
                [detection] = camera.send_and_wait(frame).detections
                assert get_xyxy(detection) == pytest.approx(BOX, abs=4)
                return round(detection.results[0].hypothesis.score * 200) == expected_height

            client.wait_until(has_expected_size)
        assert process.stop() == 0
        assert "frame skipped" not in process.read_log()
