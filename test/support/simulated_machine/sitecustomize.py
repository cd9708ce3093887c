"""Gives each Python process a simulated GPU with TensorRT-RTX, if this directory is in PYTHONPATH.

SIMULATED_GPU_FAULT selects a fault: "driver" or "crash".
"""

import os
import signal
import sys

from cuda.bindings import runtime
from support.simulated_gpu import SimulatedCuda, SimulatedTensorRt

from dyolo_ros.backends import gpu_detection

failure_mode = os.environ.get("SIMULATED_GPU_FAULT")
library = SimulatedTensorRt(SimulatedCuda(runtime))
library.__name__, library.__version__ = "tensorrt_rtx", "1.7.1"
if failure_mode == "driver":
    library.cuda.failing_functions = {"cudaGetDeviceCount"}
elif failure_mode == "crash":
    library.accepts_config = lambda _config: signal.raise_signal(signal.SIGKILL)
gpu_detection.has_nvidia_gpu = lambda: True
sys.modules["cuda.bindings.runtime"] = library.cuda
sys.modules.update(tensorrt=None, tensorrt_rtx=library, tensorrt_rtx_bindings=None)
