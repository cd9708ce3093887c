"""The report of `dyolo doctor --gpu-report`. It requires no ROS."""

import json
import logging
import platform
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distributions
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import Any

from dyolo_ros.backends.tensorrt.cuda import Gpu, find_gpu
from dyolo_ros.commands.jobs.input_files import prepare_result_file
from dyolo_ros.errors import DyoloError
from dyolo_ros.files import write_atomically
from dyolo_ros.model_files.loader import list_shipped_models, load_model
from dyolo_ros.ros.diagnostics.status import HealthStatus, Severity

FORMAT_VERSION = 1
DETECTOR_BATCH_SIZES = (1, 4)
TIMED_RUN_COUNT = 100

_PACKAGE_PREFIXES = ("cuda", "dyolo", "numpy", "onnx", "opencv", "openvino", "tensorrt")
_UNFINISHED_ERROR = "the process ended before this step finished"


def write_gpu_report(path: Path) -> Iterator[tuple[str, HealthStatus]]:
    """Measure an engine for each shipped model, precision and batch size, and write the JSON file `path`.

    A failure is recorded, and the next engine follows. The file is rewritten before and after each
    step, so after a native crash it has the earlier results and identifies the step that crashed.

    Yields:
        The subject and the status of each step.
    """
    prepare_result_file(path, [])
    report: dict[str, Any] = {"format_version": FORMAT_VERSION, "versions": _get_versions()}
    gpu_result: dict[str, Any] = {}
    report.update(gpu=gpu_result, engines=[])
    with _record_step(gpu_result, report, path):
        gpu = find_gpu()
        gpu_result.update(name=gpu.name, compute_capability=gpu.capability, cuda_driver_version=gpu.driver)
        from dyolo_ros.backends.tensorrt.builder import RUNTIME_NAME, TENSORRT_VERSION

        gpu_result.update(runtime=RUNTIME_NAME, runtime_version=TENSORRT_VERSION)
    yield "GPU", _get_status(gpu_result, "{name} with {runtime} {runtime_version}")
    if not gpu_result["error"]:
        for model_name in list_shipped_models():
            yield from _measure_model(model_name, gpu, report, path)


def _measure_model(
    model_name: str, gpu: Gpu, report: dict[str, Any], path: Path
) -> Iterator[tuple[str, HealthStatus]]:
    report["engines"].append(load_result := {"model": model_name})
    with _record_step(load_result, report, path):
        from dyolo_ros.commands.jobs.engine_measurement import measure_engine

        model = load_model(model_name)
        precisions = ["fp16", "fp32", "int8"] if model.read_int8_scales() else ["fp16", "fp32"]
    if load_result["error"]:
        yield model_name, HealthStatus(Severity.ERROR, load_result["error"])
        return
    report["engines"].pop()  # only a model that cannot be loaded has an entry of its own
    for precision in precisions:
        for batch_size in DETECTOR_BATCH_SIZES if model.metadata.kind == "detector" else (1,):
            result = {"model": model.name, "precision": precision, "batch_size": batch_size}
            report["engines"].append(result)
            with _record_step(result, report, path):
                measure_engine(model, gpu, precision, batch_size, TIMED_RUN_COUNT, result)
            status = _get_status(result, "matches the CPU, and takes {median_ms:.2f} ms")
            yield f"{model.name}, {precision.upper()}, batch size {batch_size}", status


@contextmanager
def _record_step(result: dict[str, Any], report: dict[str, Any], path: Path) -> Iterator[None]:
    """Record the block's exception and log messages in `result`, a part of `report`, and write `path`."""
    result["error"] = _UNFINISHED_ERROR
    _write_json(report, path)
    logger, log_buffer = logging.getLogger("dyolo_ros"), BufferingHandler(sys.maxsize)
    logger.addHandler(log_buffer)
    try:
        yield
        result["error"] = None
    except DyoloError as error:
        result["error"] = str(error)
    except Exception as error:
        result.update(error=repr(error), traceback=traceback.format_exc())
    finally:
        logger.removeHandler(log_buffer)
    result["log"] = [record.getMessage() for record in log_buffer.buffer]
    _write_json(report, path)


def _get_status(result: dict[str, Any], success_template: str) -> HealthStatus:
    if result["error"]:
        return HealthStatus(Severity.ERROR, result["error"])
    return HealthStatus(Severity.OK, success_template.format_map(result))


def _get_versions() -> dict[str, str]:
    package_versions = {
        package.name: package.version
        for package in distributions()
        if (package.name or "").lower().startswith(_PACKAGE_PREFIXES)
    }
    versions = {"platform": platform.platform(), "python": platform.python_version()}
    return versions | dict(sorted(package_versions.items()))


def _write_json(report: dict[str, Any], path: Path) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(json.dumps(report, indent=2) + "\n")
