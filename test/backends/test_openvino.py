import os
import subprocess
import sys

import numpy as np
import pytest
from support.onnx_graphs import parse_model

from dyolo_ros.backends.cache import CacheEntry
from dyolo_ros.backends.openvino import OpenVinoRunner, import_openvino
from dyolo_ros.errors import BackendError, ModelError

SQUARE_GRAPH = parse_model(
    "g (uint8[2, 3] x) => (float[2, 3] y) { f = Cast<to = 1>(x) y = Mul(f, f) }"
).SerializeToString()
INPUT_TENSOR = np.arange(6, dtype=np.uint8).reshape(2, 3)


def assert_output_is_squared(runner, tensor=INPUT_TENSOR):
    np.testing.assert_array_equal(runner(tensor), tensor.astype(float) ** 2)


SIGNAL_SCRIPT = """
import signal, sys
from dyolo_ros.backends.openvino import OpenVinoRunner

graph = sys.stdin.buffer.read()
first_runner, second_runner = OpenVinoRunner(graph), OpenVinoRunner(graph)
del first_runner, second_runner
signal.signal(signal.SIGTERM, lambda *_: print("handled"))
signal.raise_signal(signal.SIGTERM)
"""


def test_signal_is_handled_after_runners_are_destroyed():
    result = subprocess.run([sys.executable, "-c", SIGNAL_SCRIPT], input=SQUARE_GRAPH, capture_output=True)
    assert (result.returncode, result.stdout) == (0, b"handled\n")


def test_input_is_not_copied_and_output_buffer_is_reused():
    runner, buffer = OpenVinoRunner(SQUARE_GRAPH), INPUT_TENSOR.copy()
    first_output = runner(buffer)
    buffer += 1
    assert_output_is_squared(runner, buffer)
    assert runner(buffer) is first_output
    assert runner.input is buffer


def test_strided_and_read_only_tensors_are_copied_on_every_call():
    runner, buffer = OpenVinoRunner(SQUARE_GRAPH), INPUT_TENSOR.copy()
    for view in (buffer[:, ::-1], np.broadcast_to(buffer, buffer.shape)):
        for _ in range(2):
            buffer += 1
            assert_output_is_squared(runner, view)


@pytest.mark.parametrize("tensor", [INPUT_TENSOR[:1], INPUT_TENSOR.astype(np.float32)])
def test_tensor_with_wrong_shape_or_dtype_is_rejected(tensor):
    with pytest.raises(BackendError, match=r"expected uint8 \(2, 3\)"):
        OpenVinoRunner(SQUARE_GRAPH)(tensor)


def test_output_remains_valid_after_close():
    runner = OpenVinoRunner(SQUARE_GRAPH, fp32=True)
    output = runner(INPUT_TENSOR)
    runner.close()
    runner.close()
    assert (runner.precision, output[1, 2]) == ("fp32", 25)
    with pytest.raises(BackendError, match="closed"):
        runner(INPUT_TENSOR)


@pytest.mark.parametrize("graph", [b"", b"not a model", SQUARE_GRAPH[:40]])
def test_invalid_graph_raises_a_single_line_error(graph):
    with pytest.raises(ModelError, match=r"^OpenVINO cannot compile the model: .*\Z"):
        OpenVinoRunner(graph)


def test_dynamic_output_shape_is_rejected():
    model = parse_model("g (float[4] x) => (int64[1, count] y) { y = NonZero(x) }")
    with pytest.raises(ModelError, match="expected static input and output shapes"):
        OpenVinoRunner(model.SerializeToString())


def test_cached_model_is_not_recompiled(monkeypatch):
    OpenVinoRunner(SQUARE_GRAPH)
    monkeypatch.setattr(import_openvino().Core, "compile_model", None)
    assert_output_is_squared(OpenVinoRunner(SQUARE_GRAPH))


def test_cached_model_that_openvino_rejects_is_rebuilt(monkeypatch, caplog):
    monkeypatch.setattr(CacheEntry, "read_content", lambda _: bytes(1000))
    assert_output_is_squared(OpenVinoRunner(SQUARE_GRAPH))
    assert "will be rebuilt" in caplog.text


def test_unwritable_cache_only_logs_a_warning(cache_directory, caplog):
    cache_directory.parent.write_text("a file instead of a directory, so that the write also fails for root")
    assert_output_is_squared(OpenVinoRunner(SQUARE_GRAPH))
    assert "XDG_CACHE_HOME" in caplog.text


def test_telemetry_is_not_imported_and_home_directory_is_not_written(tmp_path):
    home_directory = tmp_path / "home"
    home_directory.mkdir()
    script = f"""
import sys
def reject_network_and_fork(event, _arguments):
    if event.startswith(("socket.", "urllib.")) or event == "os.fork":
        print(event)
        raise OSError(event)
sys.addaudithook(reject_network_and_fork)
from dyolo_ros.backends.openvino import OpenVinoRunner, import_openvino
OpenVinoRunner({SQUARE_GRAPH!r})
assert callable(import_openvino().convert_model)
print([name for name in sys.modules if "telemetry" in name])
"""
    environment = {name: value for name, value in os.environ.items() if name != "CI"} | {
        "HOME": str(home_directory)
    }
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "[]\n"
    assert not list(home_directory.iterdir())
