"""Detection of an NVIDIA GPU from the file system, so that it also works when CUDA is broken."""

import os
from pathlib import Path

# A discrete GPU's device node (also inside a container), Jetson's two, and the driver that WSL mounts.
_GPU_PATH_PATTERNS = ("dev/nvidia[0-9]*", "dev/nvgpu", "dev/nvhost-gpu", "usr/lib/wsl/lib/libcuda.so.1")
# A container under WSL has only the Windows driver's own directory, and /dev/dxg for a GPU of any vendor.
_WSL_CONTAINER_DRIVER_PATTERN = "usr/lib/wsl/drivers/*/libcuda.so.1*"
_PCI_VENDOR_NVIDIA = "0x10de"
_PCI_CLASS_DISPLAY = "0x03"


def has_nvidia_gpu(root_directory: Path = Path("/")) -> bool:
    """Return whether an NVIDIA GPU is installed and assigned to this process, even if it is unusable.

    A GPU that CUDA_VISIBLE_DEVICES hides, or that is not passed to the container, gives False.
    A GPU without NVIDIA's driver gives True, because a kernel upgrade can remove the driver.

    Args:
        root_directory: The directory that contains `dev`, `sys` and `usr`.
    """
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    if any(any(root_directory.glob(pattern)) for pattern in _GPU_PATH_PATTERNS):
        return True
    if (root_directory / "dev/dxg").exists() and any(root_directory.glob(_WSL_CONTAINER_DRIVER_PATTERN)):
        return True
    pci_devices = root_directory.glob("sys/bus/pci/devices/*")
    driver_names = {_read_driver_name(device) for device in pci_devices if _is_nvidia_gpu(device)}
    # A headless host creates its device nodes on first use.
    # A container lists the host's PCI devices too, but has no nvidia-smi.
    is_host = (root_directory / "usr/bin/nvidia-smi").exists()
    return bool(driver_names & {None, "nouveau"}) or ("nvidia" in driver_names and is_host)


def _is_nvidia_gpu(device_directory: Path) -> bool:
    try:
        vendor_id = (device_directory / "vendor").read_text()
        class_code = (device_directory / "class").read_text()
    except OSError:
        return False
    return vendor_id.startswith(_PCI_VENDOR_NVIDIA) and class_code.startswith(_PCI_CLASS_DISPLAY)


def _read_driver_name(device_directory: Path) -> str | None:
    driver_link = device_directory / "driver"
    return driver_link.readlink().name if driver_link.is_symlink() else None
