"""Runs the node on a simulated GPU. Inference prints its batch size, and blocks while BLOCK_FILE exists."""

import os
import sys
import time
from pathlib import Path

from cuda.bindings import runtime
from support.simulated_gpu import SimulatedCuda, SimulatedTensorRt

from dyolo_ros.ros.main import main


def log_and_block(output, _is_fp16):
    print(f"inference with batch size {len(output)}", flush=True)
    while Path(os.environ["BLOCK_FILE"]).exists():
        time.sleep(0.02)
    return output


tensorrt = SimulatedTensorRt(SimulatedCuda(runtime))
tensorrt.corrupt_output = log_and_block
sys.modules.update({"cuda.bindings.runtime": tensorrt.cuda, "tensorrt": tensorrt})
main()
