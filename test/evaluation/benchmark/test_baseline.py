"""`dyolo bench --peer`, with a stub script as the baseline environment's interpreter."""

import json
import sys

import pytest
from support.detectors import write_red_detector

from dyolo_ros.backends.openvino import OpenVinoRunner
from dyolo_ros.evaluation.benchmark.baseline import describe_failure

STUB_INTERPRETER = f"""#!{sys.executable} -S
import json, os, sys
runtime, network = sys.argv[3], sys.argv[5]
assert os.environ["YOLO_OFFLINE"] == os.environ["NNCF_CI"] == "1"
if runtime in ("openvino-int8", "pytorch-cuda"):
    raise ValueError("the cause\\nand some advice")
print(json.dumps(network + " on " + runtime), flush=True)
for line in sys.stdin:
    print(json.dumps([0.25 if network == "YOLO26n" else 0.5 for _ in json.loads(line)]), flush=True)
"""


@pytest.mark.parametrize(
    ("model_name", "networks"), [("model", ["YOLOv8n", "YOLO26n"]), ("large", ["YOLO26m"])]
)
@pytest.mark.parametrize(
    ("backend", "timed_runtimes", "failed_runtime"),
    [
        ("openvino", ["pytorch-default", "pytorch", "openvino"], "openvino-int8"),
        ("tensorrt", ["tensorrt"], "pytorch-cuda"),
    ],
)
def test_baseline_runtimes_match_backend_and_failed_runtime_is_reported(
    dyolo, tmp_path, monkeypatch, backend, timed_runtimes, failed_runtime, model_name, networks
):
    monkeypatch.setattr(OpenVinoRunner, "backend", backend)
    monkeypatch.setattr("dyolo_ros.Pipeline._open_dehazer", lambda _: None)
    monkeypatch.setattr("dyolo_ros.perception.inference.detector.open_batch_runners", lambda *_: {})
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    python_path, json_path = tmp_path / "python", tmp_path / "bench.json"
    python_path.write_text(STUB_INTERPRETER)
    python_path.chmod(0o755)
    model_path = write_red_detector(tmp_path / f"{model_name}.onnx")
    result = dyolo(
        "bench",
        "--model",
        model_path,
        "--backend",
        "openvino",
        "--frames",
        2,
        "--peer",
        python_path,
        "--json",
        json_path,
    )

    metrics = json.loads(json_path.read_text())
    assert list(metrics["latency"])[1:] == [
        f"{network} on {runtime}" for runtime in timed_runtimes for network in networks
    ]
    dyolo_ms, *baseline_ms = (stages["total"]["p50_ms"] for stages in metrics["latency"].values())
    assert metrics["speedups"] == dict.fromkeys(timed_runtimes, pytest.approx(min(baseline_ms) / dyolo_ms))
    assert list(metrics["failed_peers"]) == [failed_runtime]
    assert result.out.count("500.00") == 2 * len(timed_runtimes)
    assert [line.split()[-2:] for line in result.out.splitlines() if "failed" in line] == [
        [failed_runtime, "failed"]
    ] * len(networks)
    assert result.err.strip().endswith(f"{networks[-1]} failed on {failed_runtime} (ValueError: the cause)")
    assert result.code == 1


def test_missing_package_gets_the_install_command(tmp_path):
    message = describe_failure("ModuleNotFoundError: No module named 'onnx'", tmp_path, "openvino", "YOLO26n")
    assert message.endswith(f"it requires `pip install ultralytics onnx openvino` in {tmp_path}")
