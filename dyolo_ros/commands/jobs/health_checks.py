"""The checks of `dyolo doctor`. Each imports its dependencies lazily, since they may fail to import."""

import importlib
import platform
from collections.abc import Iterator, Sequence

from dyolo_ros.backends.gpu_detection import has_nvidia_gpu
from dyolo_ros.errors import DyoloError
from dyolo_ros.ros.context import require_ros
from dyolo_ros.ros.diagnostics.status import HealthStatus, Severity

_PACKAGES_BY_MODULE = {"numpy": "numpy", "cv2": "opencv-python-headless", "PIL": "pillow", "onnx": "onnx"}


def run_health_checks(
    model: str,
    backend: str,
    image_topics: Sequence[str],
    duration_seconds: float,
    *,
    rotations: Sequence[int],
    mask_paths: Sequence[str],
    ground_frame: str,
) -> Iterator[tuple[str, HealthStatus]]:
    """Yield each component's name and status when its check completes.

    Args:
        model: The name or path of the model to run.
        backend: The backend on which to run `model`.
        image_topics: The cameras to probe. If empty, all discovered image topics are probed.
        duration_seconds: How long to subscribe to the cameras.
        rotations: One for each of `image_topics`, as for `build_camera_setups`, or empty.
        mask_paths: Likewise.
        ground_frame: The TF frame that gives a camera's rotation if `rotations` does not.
    """
    library_status = _check_libraries()
    yield "libraries", library_status
    if library_status.severity is Severity.ERROR:
        return
    gpu_message = (
        "an NVIDIA GPU is present" if has_nvidia_gpu() else "no NVIDIA GPU, so `auto` runs on the CPU"
    )
    yield "GPU", HealthStatus(Severity.OK, gpu_message)
    yield "model", _check_model(model, backend)
    try:
        require_ros()
    except DyoloError as error:
        severity = Severity.ERROR if image_topics else Severity.WARN
        yield "ROS", HealthStatus(severity, f"the node cannot run: {error}")
        return
    from dyolo_ros.perception.camera_setup import build_camera_setups
    from dyolo_ros.ros.diagnostics.probe import describe_middleware, probe_cameras

    yield "ROS", HealthStatus(Severity.OK, describe_middleware())
    setups = build_camera_setups(len(image_topics), rotations=rotations, mask_paths=mask_paths)
    yield from probe_cameras(dict(zip(image_topics, setups, strict=True)), duration_seconds, ground_frame)


def _check_libraries() -> HealthStatus:
    versions = [f"Python {platform.python_version()}"]
    for module, package in _PACKAGES_BY_MODULE.items():
        try:
            versions.append(f"{module} {importlib.import_module(module).__version__}")
        except ImportError as error:
            return HealthStatus(
                Severity.ERROR,
                f"cannot import {module} ({str(error).splitlines()[0]}): install {package}. "
                "If apt installed it, keep apt's NumPy, as docs/install.md shows",
            )
    return HealthStatus(Severity.OK, ", ".join(versions))


def _check_model(model: str, backend: str) -> HealthStatus:
    """Time inference of `model` on a random frame. With TensorRT, this builds and validates the engine."""
    try:
        import numpy as np

        from dyolo_ros.perception.pipeline import Pipeline

        frame = np.random.default_rng(0).integers(0, 256, (720, 1280, 3), np.uint8)
        with Pipeline(model, backend=backend) as pipeline:
            latency_seconds = min(sum(pipeline(frame).seconds.values()) for _ in range(5))
            runner = pipeline.runner
    except ImportError as error:
        return HealthStatus(Severity.ERROR, f"{error}: install requirements/vehicle.txt with pip")
    except (DyoloError, OSError) as error:
        return HealthStatus(Severity.ERROR, str(error))
    runner_description = f"{runner.backend} in {runner.precision} on {runner.device}"
    return HealthStatus(
        Severity.OK, f"{model} takes {latency_seconds * 1000:.0f} ms a frame with {runner_description}"
    )
