"""The client of the baseline detector (`--peer`). Its licence requires a separate process and environment."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.benchmark.timing import BenchmarkTarget, StageTimings
from dyolo_ros.imaging.image import Image

# For each dyolo backend: the baseline's runtimes on the same device, and the packages that each requires.
RUNTIMES_BY_BACKEND = {
    "openvino": {
        "pytorch-default": "",
        "pytorch": "",
        "openvino": "onnx openvino",
        "openvino-int8": "onnx openvino nncf",
    },
    "tensorrt": {"pytorch-cuda": "", "tensorrt": "onnx onnxslim tensorrt"},
}
_PACKAGES_BY_RUNTIME = {
    runtime: packages for runtimes in RUNTIMES_BY_BACKEND.values() for runtime, packages in runtimes.items()
}
_SCRIPT_PATH = Path(__file__).with_name("baseline_process.py")
# Disables downloads and telemetry. OpenVINO and NNCF disable their telemetry when they detect CI.
OFFLINE_ENVIRONMENT = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "CI": "true", "NNCF_CI": "1"}


class BaselineError(InputError):
    """The baseline process exited on one runtime. The other runtimes may still work."""


def select_networks(model_name: str) -> tuple[str, ...]:
    """Return the Ultralytics networks that the model `model_name` is compared with."""
    return ("YOLO26m",) if model_name == "large" else ("YOLOv8n", "YOLO26n")


def find_python(environment: Path) -> Path:
    """Return the interpreter of `environment`, which is a virtual environment or an interpreter path."""
    python_path = (environment / "bin" / "python" if environment.is_dir() else environment).absolute()
    if not python_path.is_file():
        raise InputError(f"{environment} is not a Python environment: expected the file {python_path}")
    return python_path


@contextmanager
def open_baseline(
    environment: Path, runtime: str, network: str, frames: Sequence[Image]
) -> Iterator[BenchmarkTarget]:
    """Start the baseline process, and kill it when the context exits.

    Args:
        environment: A virtual environment with ultralytics, or its interpreter.
        runtime: A runtime name from `RUNTIMES_BY_BACKEND`.
        network: A name from `select_networks`.
        frames: The frames to time, all of one size.

    Raises:
        BaselineError: The process exited without a response.
    """
    python_path = find_python(environment)
    inherited_variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    with tempfile.TemporaryDirectory() as directory, Path(directory, "log").open("w+") as log_file:
        np.save(Path(directory, "frames.npy"), np.stack(frames))
        process = subprocess.Popen(
            [python_path, "-I", _SCRIPT_PATH, runtime, "frames.npy", network],
            cwd=directory,
            env={**inherited_variables, **OFFLINE_ENVIRONMENT, "YOLO_CONFIG_DIR": directory},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log_file,
            text=True,
        )

        def read_response() -> Any:
            assert process.stdout
            if line := process.stdout.readline():
                return json.loads(line)
            log_file.seek(0)
            raise BaselineError(describe_failure(log_file.read(), environment, runtime, network))

        def measure_frames(indices: Sequence[int]) -> list[StageTimings]:
            with suppress(BrokenPipeError):  # read_response reports the cause
                print(json.dumps(list(indices)), file=process.stdin, flush=True)
            return [{"total": seconds} for seconds in read_response()]

        with process:
            try:
                yield BenchmarkTarget(read_response(), measure_frames)
            finally:
                process.kill()


def describe_failure(log_text: str, environment: Path, runtime: str, network: str) -> str:
    """Describe the last exception in `log_text`, or else its last line. Advise on a missing package."""
    exception_lines = re.findall(r"^[\w.]*(?:Error|Exception): .*", log_text, re.MULTILINE)
    lines = exception_lines or log_text.strip().splitlines()
    cause = lines[-1] if lines else "no message"
    message = f"the --peer process for {network} failed on {runtime} ({cause})"
    if not cause.startswith("ModuleNotFoundError"):
        return message
    install_command = f"pip install ultralytics {_PACKAGES_BY_RUNTIME[runtime]}".strip()
    return f"{message}: it requires `{install_command}` in {environment}"
