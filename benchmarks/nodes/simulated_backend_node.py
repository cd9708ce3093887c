"""`dyolo node` with a backend whose every call takes 5 ms without using the CPU, as a GPU's does.

It runs one frame per call, and returns the real model's output for the first frame.
"""

import sys
import time
from typing import Any
from unittest.mock import patch

from numpy.typing import NDArray

from dyolo_ros.backends.openvino import OpenVinoRunner
from dyolo_ros.ros.main import main

CALL_SECONDS = 0.005

_run_real_inference = OpenVinoRunner.__call__
_first_outputs: dict[OpenVinoRunner, NDArray[Any]] = {}


def _simulate_inference(runner: OpenVinoRunner, tensor: NDArray[Any]) -> NDArray[Any]:
    if runner not in _first_outputs:
        _first_outputs[runner] = _run_real_inference(runner, tensor)
    time.sleep(CALL_SECONDS)
    return _first_outputs[runner]


if __name__ == "__main__":
    with (
        patch.object(OpenVinoRunner, "__call__", _simulate_inference),
        patch("dyolo_ros.backends.openvino_streams.MIN_CPUS_PER_STREAM", sys.maxsize),
    ):
        main()
