"""Selection of the backend that runs a graph."""

import logging

from dyolo_ros.backends.gpu_detection import has_nvidia_gpu
from dyolo_ros.backends.int8_scales import Int8Scales
from dyolo_ros.backends.openvino import OpenVinoRunner, is_arm_cpu
from dyolo_ros.backends.openvino_streams import open_stream_runners
from dyolo_ros.backends.runner import Runner, TensorShape
from dyolo_ros.backends.tensorrt.cuda import find_gpu
from dyolo_ros.choices import Backend
from dyolo_ros.errors import BackendError, DyoloError, ModelError

logger = logging.getLogger(__name__)


def open_runner(
    graph: bytes,
    backend: str = "auto",
    *,
    input_shape: TensorShape | None = None,
    openvino_int8_graph: bytes | None = None,
    int8_scales: Int8Scales | None = None,
    openvino_fp32: bool = False,
) -> Runner:
    """Compile `graph` for `backend`, and return its runner.

    Args:
        graph: A serialized ONNX graph with one input and one output.
        backend: A `Backend` value. `auto` selects TensorRT if there is an NVIDIA GPU, or else OpenVINO.
        input_shape: The input's shape, if it is dynamic in `graph`.
        openvino_int8_graph: The quantised graph, which `openvino` runs instead of `graph`.
            It is ignored on Arm, where OpenVINO only emulates INT8.
        int8_scales: The calibration, which `tensorrt-int8` requires.
        openvino_fp32: Whether OpenVINO must run in FP32, even on a CPU that has BF16.

    Raises:
        BackendError: The backend cannot start. An unusable GPU never causes a fallback to the slower CPU.
        ModelError: The graph cannot be compiled, or `tensorrt-int8` has no `int8_scales`.
    """
    selected_backend, reason = Backend.parse(backend), "as requested"
    if selected_backend is Backend.AUTO:
        has_gpu = has_nvidia_gpu()
        selected_backend = Backend.TENSORRT if has_gpu else Backend.OPENVINO
        reason = f"since {'an' if has_gpu else 'no'} NVIDIA GPU was found"
    if selected_backend is Backend.OPENVINO and openvino_int8_graph and not is_arm_cpu():
        graph = openvino_int8_graph
    if selected_backend is Backend.TENSORRT_INT8 and not int8_scales:
        raise ModelError(
            "the model has no INT8 scales for TensorRT: use --backend tensorrt, "
            "or for an export of the default network run `dyolo-train quantise MODEL --data DIR`"
        )
    if selected_backend is Backend.TENSORRT_INT8:
        runner = _open_tensorrt_runner(graph, int8_scales, input_shape)
    elif selected_backend is Backend.TENSORRT:
        runner = _open_tensorrt_runner(graph, None, input_shape)
    else:
        runner = OpenVinoRunner(graph, input_shape, fp32=openvino_fp32)
    logger.info("Running %s in %s on %s, %s", runner.runtime, runner.precision.upper(), runner.device, reason)
    return runner


def open_batch_runners(
    graph: bytes,
    single_frame_runner: Runner,
    camera_count: int,
    int8_scales: Int8Scales | None,
    input_shape: TensorShape | None = None,
) -> dict[int, Runner]:
    """Open the runners for batch sizes above 1, in the precision of `single_frame_runner`.

    Returns:
        The runners by batch size, up to `camera_count`. There are none if `graph` cannot be batched,
        and none on a CPU with too few cores for parallel streams.
    """
    if isinstance(single_frame_runner, OpenVinoRunner):
        return open_stream_runners(single_frame_runner, camera_count)
    runners: dict[int, Runner] = {}
    if single_frame_runner.backend == Backend.TENSORRT:
        from dyolo_ros.backends.tensorrt.batching import get_batch_sizes
        from dyolo_ros.backends.tensorrt.engines import EngineSpec, open_batch_engine

        precision = single_frame_runner.precision
        for batch_size in get_batch_sizes(camera_count):
            spec = EngineSpec(graph, input_shape, int8_scales, precision, batch_size)
            try:
                runners[batch_size] = open_batch_engine(spec, find_gpu())
            except DyoloError as error:
                logger.warning(
                    "Cannot build an engine for batch size %d, so the maximum batch size is %d: %s",
                    *(batch_size, max(runners, default=1), error),
                )
                break
    return runners


def load_cached_engines(
    graph: bytes,
    input_shape: TensorShape | None,
    precision: str,
    camera_count: int,
    int8_scales: Int8Scales | None,
) -> dict[int, Runner]:
    """Return the cached TensorRT engines by batch size, from 1 up to the first that is missing."""
    from dyolo_ros.backends.tensorrt.batching import get_batch_sizes
    from dyolo_ros.backends.tensorrt.engines import EngineSpec, load_cached_engine

    runners: dict[int, Runner] = {}
    for batch_size in (1, *get_batch_sizes(camera_count)):
        spec = EngineSpec(graph, input_shape, int8_scales, precision, batch_size)
        if not (runner := load_cached_engine(spec, find_gpu())):
            break
        runners[batch_size] = runner
    return runners


def _open_tensorrt_runner(
    graph: bytes, int8_scales: Int8Scales | None, input_shape: TensorShape | None
) -> Runner:
    try:
        gpu = find_gpu()
        from dyolo_ros.backends.tensorrt.engines import open_engine  # imports TensorRT

        return open_engine(graph, gpu, int8_scales, input_shape)
    except BackendError as error:
        raise BackendError(f"{error}; or run on the CPU with --backend openvino") from error
