import logging
import sys

import pytest
from support.onnx_graphs import make_tiny_detector

from dyolo_ros.backends import selection
from dyolo_ros.backends.gpu_detection import has_nvidia_gpu
from dyolo_ros.errors import BackendError, InputError

GRAPH = make_tiny_detector()


@pytest.fixture
def gpu_detected(monkeypatch):
    monkeypatch.setattr(selection, "has_nvidia_gpu", lambda: True)


def test_auto_without_a_gpu_selects_openvino_and_logs_the_reason(monkeypatch, caplog):
    caplog.set_level(logging.INFO, "dyolo_ros")
    monkeypatch.setattr(selection, "has_nvidia_gpu", lambda: False)
    assert selection.open_runner(GRAPH).backend == "openvino"
    assert "Running OpenVINO" in caplog.text
    assert "no NVIDIA GPU" in caplog.text


def test_auto_with_a_gpu_selects_tensorrt(gpu_detected, simulated_tensorrt):
    assert selection.open_runner(GRAPH).backend == "tensorrt"


def test_gpu_without_a_driver_raises_an_error_and_openvino_still_works(gpu_detected, cudart):
    with pytest.raises(BackendError, match=r"^CUDA cannot use a GPU.*nvidia-smi.*--backend openvino\Z"):
        selection.open_runner(GRAPH)
    assert selection.open_runner(GRAPH, "openvino").backend == "openvino"


def test_missing_cuda_bindings_error_names_the_packages(gpu_detected, monkeypatch):
    monkeypatch.setitem(sys.modules, "cuda.bindings.runtime", None)
    with pytest.raises(BackendError, match=r"cuda-bindings==12.*13.*--backend openvino"):
        selection.open_runner(GRAPH)


def test_unknown_backend_error_lists_the_choices():
    with pytest.raises(InputError, match=r"auto, tensorrt, .*openvino.*'cuda'"):
        selection.open_runner(GRAPH, "cuda")


NVIDIA_GPU_IDS = ("0x10de", "0x030000")  # the PCI vendor ID and class code
WSL_DRIVER_PATH = "usr/lib/wsl/drivers/nvfrwi.inf_amd64_63d60f682af8cba2/libcuda.so.1.1"


@pytest.mark.parametrize(
    ("file_paths", "pci_ids", "driver_name", "visible_devices", "expected"),
    [
        pytest.param([], None, None, None, False, id="no GPU"),
        pytest.param(["dev/nvidia3"], NVIDIA_GPU_IDS, "nvidia", None, True, id="GPU with driver"),
        pytest.param(["dev/nvidia0"], NVIDIA_GPU_IDS, "nvidia", "", False, id="hidden"),
        pytest.param(["dev/nvidia0"], NVIDIA_GPU_IDS, "nvidia", "-1", False, id="hidden by -1"),
        pytest.param(["dev/nvgpu"], None, None, None, True, id="Jetson"),
        pytest.param(["dev/dxg", "usr/lib/wsl/lib/libcuda.so.1"], None, None, None, True, id="WSL"),
        pytest.param(["dev/dxg", WSL_DRIVER_PATH], None, None, None, True, id="WSL container"),
        pytest.param([WSL_DRIVER_PATH], None, None, None, False, id="WSL without GPU support"),
        pytest.param(["dev/dxg"], None, None, None, False, id="WSL with another vendor's GPU"),
        pytest.param([], NVIDIA_GPU_IDS, None, None, True, id="no driver"),
        pytest.param([], NVIDIA_GPU_IDS, "nouveau", None, True, id="nouveau"),
        pytest.param(["usr/bin/nvidia-smi"], NVIDIA_GPU_IDS, "nvidia", None, True, id="headless host"),
        pytest.param([], NVIDIA_GPU_IDS, "nvidia", None, False, id="container without the GPU"),
        pytest.param([], NVIDIA_GPU_IDS, "vfio-pci", None, False, id="passed through to a virtual machine"),
        pytest.param([], ("0x10de", "0x040300"), None, None, False, id="NVIDIA audio"),
        pytest.param([], ("0x8086", "0x030000"), None, None, False, id="Intel graphics"),
    ],
)
def test_gpu_is_detected_from_the_file_system(
    tmp_path, monkeypatch, file_paths, pci_ids, driver_name, visible_devices, expected
):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if visible_devices is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible_devices)
    for name in file_paths:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    if pci_ids:
        device_directory = tmp_path / "sys/bus/pci/devices/0000:01:00.0"
        device_directory.mkdir(parents=True)
        (device_directory / "vendor").write_text(pci_ids[0] + "\n")
        (device_directory / "class").write_text(pci_ids[1] + "\n")
        if driver_name:
            (device_directory / "driver").symlink_to(f"../../drivers/{driver_name}")
    assert has_nvidia_gpu(tmp_path) is expected
