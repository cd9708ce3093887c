"""Runs the node with fault injection in its backend. FAULT_FILE contains the mode: stall, raise or nan."""

import os
import time
from pathlib import Path

import numpy as np

from dyolo_ros.backends.openvino import OpenVinoRunner
from dyolo_ros.errors import BackendError
from dyolo_ros.ros.main import main

FAULT_PATH = Path(os.environ["FAULT_FILE"])
run_inference = OpenVinoRunner.__call__


def run_inference_with_fault(runner, tensor):
    while (fault_mode := FAULT_PATH.read_text()) == "stall":
        time.sleep(0.02)
    if fault_mode == "raise":
        raise BackendError("the device is unavailable")
    return run_inference(runner, tensor) * (np.nan if fault_mode == "nan" else 1)


OpenVinoRunner.__call__ = run_inference_with_fault
main()
