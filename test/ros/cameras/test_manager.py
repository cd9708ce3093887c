"""Batched inference for several cameras, on a simulated GPU."""

import os
import sys

import pytest
from support.detectors import make_scene, write_batchable_detector
from support.ros_graph import ERROR, SimulatedCamera, get_xyxy, make_image_message
from support.ros_process import LoggedProcess, build_ros_arguments

from dyolo_ros.backends.gpu_detection import has_nvidia_gpu

BOXES_BY_CAMERA = {
    "a": (20, 20, 60, 80),
    "b": (100, 60, 180, 140),
    "c": (200, 100, 300, 180),
    "d": (0, 0, 40, 40),
}


def get_received_counts(client):
    """Return `frames_received` by camera from a report during the stall: earlier ones can still be queued."""
    client.wait_for_status("backend", ERROR, "stalled")
    return {
        name: int(
            client.wait_for_status(f"/{name}/image", ERROR, "stalled", clear_history=False)["frames_received"]
        )
        for name in BOXES_BY_CAMERA
    }


@pytest.mark.skipif(has_nvidia_gpu(), reason="the simulation requires CUDA bindings without a GPU")
def test_queued_frames_share_a_batch_and_an_invalid_frame_does_not_affect_the_others(client, tmp_path):
    pytest.importorskip("cuda.bindings.runtime")
    block_path, model_path = tmp_path / "hold", write_batchable_detector(tmp_path / "red.onnx")
    arguments = build_ros_arguments(
        model=model_path, backend="tensorrt", cameras=",".join(f"/{name}/image" for name in BOXES_BY_CAMERA)
    )
    environment = {
        "BLOCK_FILE": str(block_path),
        "XDG_CACHE_HOME": str(tmp_path),
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    command = [sys.executable, "-m", "support.simulated_node", *arguments]
    with LoggedProcess(command, tmp_path / "log", **environment) as node_process:
        # Each constructor waits for a result while the other cameras publish nothing.
        cameras = {
            name: SimulatedCamera(client, f"/{name}/image", f"/{name}/detections") for name in BOXES_BY_CAMERA
        }
        log_offset = len(node_process.read_log())
        block_path.touch()
        cameras["a"].send_frame()
        client.wait_until(lambda: "inference with batch size" in node_process.read_log()[log_offset:])
        initial_counts = get_received_counts(client)
        frames = {name: make_image_message(make_scene(box=BOXES_BY_CAMERA[name])) for name in "bcd"}
        frames["b"].height = 200
        headers = {name: cameras[name].send_frame(frame) for name, frame in frames.items()}
        # Camera b's frame is decoded and rejected while the backend is busy.
        client.wait_until(lambda: "expected at least 192,000 bytes" in node_process.read_log())
        client.wait_until(
            lambda: all(get_received_counts(client)[name] > initial_counts[name] for name in frames)
        )
        client.wait_for_status("backend")  # the next report, after the valid frames were decoded
        block_path.unlink()

        for name in "cd":
            [result] = client.wait_until(lambda name=name: cameras[name].get_results(headers[name]))
            assert [get_xyxy(detection) for detection in result.detections] == [
                pytest.approx(BOXES_BY_CAMERA[name], abs=1)
            ]
        assert client.wait_for_status("/b/image")["frames_failed"] == "1"
        assert not cameras["b"].get_results(headers["b"])
        new_log_text = node_process.read_log()[log_offset:]
        inference_lines = [line for line in new_log_text.splitlines() if "inference with" in line]
        assert inference_lines == ["inference with batch size 1", "inference with batch size 2"]
        assert "]: Building" not in new_log_text
        assert client.wait_for_status("backend")["batch_size"] == "4"
        assert node_process.stop() == 0
