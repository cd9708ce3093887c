"""Import of the installed runtime: TensorRT, or else TensorRT-RTX, which has the same interface."""

import importlib
from typing import Any

from dyolo_ros.backends.runner import format_single_line
from dyolo_ros.errors import BackendError

# In order of preference. `tensorrt_rtx` re-exports `tensorrt_rtx_bindings`, which can be installed alone.
RUNTIME_MODULE_NAMES = ("tensorrt", "tensorrt_rtx", "tensorrt_rtx_bindings")
_INSTALL_HINT = (
    "pip install tensorrt-cu12 or tensorrt-cu13 to match cuda-bindings, or the smaller tensorrt-rtx-cu12 or "
    "tensorrt-rtx-cu13. On a Jetson, create the virtual environment with --system-site-packages"
)


def import_tensorrt() -> Any:
    """Return the module of the first installed runtime.

    Raises:
        BackendError: No runtime is installed, or the first installed one cannot be imported.
    """
    for module_name in RUNTIME_MODULE_NAMES:
        try:
            return importlib.import_module(module_name)
        except ImportError as error:
            if not (isinstance(error, ModuleNotFoundError) and error.name == module_name):
                raise BackendError(
                    f"cannot import {module_name} ({format_single_line(error)}): {_INSTALL_HINT}"
                ) from error
    raise BackendError(f"neither TensorRT nor TensorRT-RTX is installed: {_INSTALL_HINT}")
