"""Execution of scripts with the NVIDIA bindings that tools/tensorrt_bindings.py installs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import dyolo_ros

# Reads an ONNX graph from stdin, and prints the size of its plan for each precision.
COMPILE_SCRIPT = """
graph = sys.stdin.buffer.read()
for precision in ("fp16", "fp32"):
    print(len(builder.build_plan(builder.prepare_graph(graph, precision), precision)))
"""


def get_bindings_directory(release_name):
    """Return the directory of the TensorRT release `release_name`, or skip the test if it is missing."""
    directory = Path(sys.prefix, "tensorrt", release_name)
    if (directory / "unavailable").exists():
        pytest.skip((directory / "unavailable").read_text())
    if not (directory / "ready").exists():
        pytest.skip("NVIDIA's bindings are missing: run tools/tensorrt_bindings.py, as `make test` does")
    return directory


def run_with_bindings(bindings_directory, script, graph=b""):
    """Run `script` with the bindings in `bindings_directory` and `graph` on stdin. Return stdout's words."""
    python_path = os.pathsep.join([str(bindings_directory), str(Path(dyolo_ros.__file__).parents[1])])
    script = f"import sys\nfrom dyolo_ros.backends.tensorrt import builder, runner\n{script}"
    if bindings_directory.name == "rtx":  # an installed TensorRT would take precedence
        script = f"import sys\nsys.modules['tensorrt'] = None\n{script}"
    process = subprocess.run(
        [(bindings_directory / "python").read_text(), "-c", script],
        input=graph,
        capture_output=True,
        env={**os.environ, "PYTHONPATH": python_path},
    )
    assert process.returncode == 0, process.stderr.decode()
    return process.stdout.decode().split()
