"""Install the CUDA bindings and the TensorRT runtime that fit this machine's NVIDIA GPU and driver.

`make setup` runs this with the venv's Python, and passes additional arguments for `pip install`.
A failure is printed and is not fatal, because the demo and the tests also run on the CPU.
"""

import ctypes
import subprocess
import sys
from importlib.metadata import PackageNotFoundError, version
from importlib.util import find_spec
from pathlib import Path

from dyolo_ros.backends.gpu_detection import has_nvidia_gpu
from dyolo_ros.backends.tensorrt.library import RUNTIME_MODULE_NAMES
from dyolo_ros.errors import BackendError

JETSON_RELEASE_PATH = Path("/etc/nv_tegra_release")

# CUDA versions are 1000 * major + 10 * minor. Compute capabilities are 10 * major + minor.
_MIN_CUDA_VERSION = 12000
_MAX_CUDA_MAJOR = 13  # a newer driver still runs the packages for this version
_MIN_CAPABILITY = 75
_RTX_MIN_CUDA_VERSION = 12090
_RTX_CAPABILITIES = (75, 80, 86, 89, 120, 121)


def main(pip_arguments: list[str]) -> None:
    if not has_nvidia_gpu():
        return
    try:
        if requirements := select_requirements(*query_driver()):
            print(f"Installing for the NVIDIA GPU: {' '.join(requirements)}", flush=True)
            pip_command = [sys.executable, "-m", "pip", "install", "--no-compile", *pip_arguments]
            if subprocess.run([*pip_command, *requirements]).returncode:
                raise BackendError("pip failed. Run make again to retry")
    except BackendError as error:
        print(f"warning: cannot set up the NVIDIA GPU: {error}", file=sys.stderr)


def query_driver() -> tuple[int, int]:
    """Return the driver's CUDA version and the first GPU's compute capability, or raise BackendError."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")  # unlike nvidia-smi, this is available on every platform
    except OSError as error:
        raise BackendError(f"NVIDIA's driver is not installed ({error})") from error
    cuda_version, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    if status := (
        driver.cuInit(0)
        or driver.cuDriverGetVersion(ctypes.byref(cuda_version))
        or driver.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), 0)
    ):
        raise BackendError(f"the driver returned CUDA error {status}: check that nvidia-smi works")
    return cuda_version.value, 10 * major.value + minor.value


def select_requirements(cuda_version: int, capability: int) -> list[str]:
    """Return the pip requirements that are missing. An installed runtime is never replaced.

    Raises:
        BackendError: No runtime can be installed for this GPU and driver.
    """
    if cuda_version < _MIN_CUDA_VERSION:
        raise BackendError("expected a driver for CUDA 12 or later: upgrade the driver or JetPack")
    cuda_major = min(cuda_version // 1000, _MAX_CUDA_MAJOR)
    requirements = [] if _has_cuda_bindings(cuda_major) else [f"cuda-bindings=={cuda_major}.*"]
    if any(map(find_spec, RUNTIME_MODULE_NAMES)):
        return requirements
    if JETSON_RELEASE_PATH.exists():
        raise BackendError("JetPack's TensorRT is missing: sudo apt install python3-libnvinfer")
    if capability < _MIN_CAPABILITY:
        raise BackendError(
            f"TensorRT requires compute capability {_MIN_CAPABILITY / 10} or later, got {capability / 10}"
        )
    supports_rtx = capability in _RTX_CAPABILITIES and cuda_version >= _RTX_MIN_CUDA_VERSION
    return [*requirements, f"{'tensorrt-rtx' if supports_rtx else 'tensorrt'}-cu{cuda_major}"]


def _has_cuda_bindings(cuda_major: int) -> bool:
    try:
        return version("cuda-bindings").startswith(f"{cuda_major}.")
    except PackageNotFoundError:
        return False


if __name__ == "__main__":
    main(sys.argv[1:])
