"""The loader of onnx's private protobuf module. Run these tests before raising the bound on onnx."""

import subprocess
import sys

import onnx
from support.detectors import write_red_detector

# This needs a new process, because the loader uses the onnx package if that is already imported.
LOAD_SCRIPT = """
import sys
from dyolo_ros.model_files.loader import load_model

graph = load_model(sys.argv[1]).graph
assert "onnx" not in sys.modules
import onnx

onnx.checker.check_model(onnx.load_from_string(graph))
assert load_model(sys.argv[1]).graph == graph
sys.stdout.buffer.write(graph)
"""


def test_model_loads_without_importing_onnx_which_can_be_imported_afterwards(tmp_path):
    path = write_red_detector(tmp_path / "red.onnx")
    graph = subprocess.check_output([sys.executable, "-c", LOAD_SCRIPT, path])
    assert onnx.load_from_string(graph) == onnx.load(path)
