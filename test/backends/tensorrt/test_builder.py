"""Tests of the TensorRT calls against NVIDIA's bindings, which tools/tensorrt_bindings.py installs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.onnx_graphs import TINY_DETECTOR_SCALES, make_tiny_detector, parse_model
from support.tensorrt_bindings import COMPILE_SCRIPT, get_bindings_directory, run_with_bindings

from dyolo_ros.backends import tensorrt as tensorrt_backend
from dyolo_ros.backends.tensorrt.batching import set_batch_size
from dyolo_ros.backends.tensorrt.qdq import insert_qdq_nodes
from dyolo_ros.model_files.loader import load_model

TENSORRT_CALLER_PATHS = [
    path
    for path in Path(tensorrt_backend.__file__).parent.glob("*.py")
    if "import tensorrt" in path.read_text()
]
VERSION_FLAGS = ("IS_RTX", "HAS_FP16_FLAG", "NEEDS_EXPLICIT_BATCH")

# Each is (original text, mutated text, name that mypy must report), and is applied to a copy of the source.
MUTATIONS = [
    ("execute_async_v3(", "execute_async_v4(", "execute_async_v4"),
    ("(input_name, self.executor.device_input)", "(0, self.executor.device_input)", "set_tensor_address"),
    ("(network, config)", "(network)", "build_serialized_network"),
]
# Each uses an API that only other TensorRT versions have.
VERSION_MUTATIONS = {
    "8": ("CreationFlag.EXPLICIT_BATCH", "CreationFlag.STRONGLY_TYPED", "STRONGLY_TYPED"),
    "10": ("MemoryPoolType.WORKSPACE", "BuilderFlag.ENABLE_TACTIC_HEURISTIC", "ENABLE_TACTIC_HEURISTIC"),
    "11": ('if HAS_FP16_FLAG and precision != "fp32"', 'if precision != "fp32"', "FP16"),
}


def get_type_errors(bindings_directory, mypy_flags, sources, working_directory):
    """Write `sources` to `working_directory`, and return mypy's errors against the bindings' type stubs."""
    for name, source in sources.items():
        (working_directory / name).write_text(source)
    options = ["--config-file=", "--no-site-packages", "--ignore-missing-imports", "--cache-dir=.cache"]
    process = subprocess.run(
        [sys.executable, "-m", "mypy", *options, *mypy_flags, *sources],
        cwd=working_directory,
        env={**os.environ, "MYPYPATH": str(bindings_directory / "stubs"), "PYTHONPATH": ""},
        capture_output=True,
        text=True,
    )
    assert process.returncode in (0, 1), process.stdout + process.stderr
    return [line for line in process.stdout.splitlines() if ": error:" in line]


@pytest.mark.parametrize("major_version", ["8", "10", "11"])
def test_calls_type_check_against_the_bindings_and_mutations_do_not(major_version, tmp_path):
    bindings_directory = get_bindings_directory(major_version)
    script = "builder._get_network_flags()\n"
    script += f"print(builder.TENSORRT_VERSION, *(getattr(builder, name) for name in {VERSION_FLAGS}))"
    version, *flag_values = run_with_bindings(bindings_directory, script)
    assert version.split(".")[0] == major_version
    mypy_flags = [
        f"--always-{value.lower()}={name}" for name, value in zip(VERSION_FLAGS, flag_values, strict=True)
    ]
    sources = {path.name: path.read_text() for path in TENSORRT_CALLER_PATHS}
    assert get_type_errors(bindings_directory, mypy_flags, sources, tmp_path) == []

    mutations = [*MUTATIONS, VERSION_MUTATIONS[major_version]]
    for original, mutated_text, _ in mutations:
        sources = {name: source.replace(original, mutated_text) for name, source in sources.items()}
    errors = "\n".join(get_type_errors(bindings_directory, mypy_flags, sources, tmp_path))
    assert [name for _, _, name in mutations if f'"{name}"' not in errors] == []


def test_tensorrt_rtx_compiles_the_shipped_graph(shipped_graph):
    """Compile the graphs that TensorRT 11 receives. Versions 8.6 and 10 receive the FP32 graph."""
    fp16_plan_size, fp32_plan_size = map(
        int, run_with_bindings(get_bindings_directory("rtx"), COMPILE_SCRIPT, shipped_graph)
    )
    assert fp16_plan_size > 0
    assert fp32_plan_size > 0


@pytest.mark.parametrize(
    ("is_quantised", "precision", "batch_size"), [(False, "fp16", 4), (True, "int8", 4), (True, "fp32", 1)]
)
def test_tensorrt_rtx_compiles_the_default_model_in_batches_and_int8(is_quantised, precision, batch_size):
    """Include an FP32 graph with Q/DQ nodes, which is what versions 8.6 and 10 receive for INT8."""
    model = load_model("default")
    graph = insert_qdq_nodes(
        set_batch_size(model.graph, batch_size), model.read_int8_scales() if is_quantised else {}
    )
    [plan_size] = run_with_bindings(
        get_bindings_directory("rtx"), COMPILE_SCRIPT.replace('("fp16", "fp32")', repr([precision])), graph
    )
    assert int(plan_size) > 0


def test_tensorrt_rtx_rejects_an_unsupported_operator():
    model = parse_model("g (float[4, 4] x) => (float y) { y = Det(x) }")
    with pytest.raises(AssertionError, match=r"BackendError: TensorRT cannot parse the model: .*Det"):
        run_with_bindings(get_bindings_directory("rtx"), COMPILE_SCRIPT, model.SerializeToString())


@pytest.mark.parametrize("scales", [{}, TINY_DETECTOR_SCALES], ids=["fp16", "int8"])
def test_only_layers_after_the_last_convolution_stay_in_fp32(scales):
    script = """
trt = builder.trt
tensorrt_builder = trt.Builder(builder.TENSORRT_LOGGER)
network = tensorrt_builder.create_network(builder._get_network_flags())
parser = trt.OnnxParser(network, builder.TENSORRT_LOGGER)
assert parser.parse(builder.prepare_graph(sys.stdin.buffer.read(), "fp32"))
print(*(layer.get_output(0).name.replace(" ", "") for layer in builder.find_fp32_layers(network)))
"""
    fp32_names = set(
        run_with_bindings(
            get_bindings_directory("rtx"), script, insert_qdq_nodes(make_tiny_detector(), scales)
        )
    )
    assert fp32_names >= {"rows", "offsets", "logits", "boxes", "scores", "output"}
    assert not fp32_names & {
        "pixels",
        "nchw",
        "normalised",
        "features",
        "activations",
        "upsampled",
        "head",
        "shape",
        "sizes",
    }
