"""Loading of TensorRT engines from the cache, or building them and validating them against the CPU."""

import logging
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from dyolo_ros.backends.cache import CacheEntry
from dyolo_ros.backends.int8_scales import Int8Scales
from dyolo_ros.backends.runner import Runner, TensorShape, format_single_line
from dyolo_ros.backends.static_graph import make_static_graph
from dyolo_ros.backends.tensorrt.batching import set_batch_size
from dyolo_ros.backends.tensorrt.builder import (
    IS_RTX,
    RUNTIME_NAME,
    TENSORRT_VERSION,
    build_plan,
    list_build_strategies,
    prepare_graph,
)
from dyolo_ros.backends.tensorrt.cuda import Gpu
from dyolo_ros.backends.tensorrt.qdq import insert_qdq_nodes
from dyolo_ros.backends.tensorrt.runner import TensorRtRunner
from dyolo_ros.backends.tensorrt.validation import EngineValidator
from dyolo_ros.errors import BackendError

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class EngineSpec:
    """The settings that identify an engine, apart from the GPU and the runtime."""

    graph: bytes  # for a single frame
    input_shape: TensorShape | None  # of a single frame, if it is dynamic in `graph`
    int8_scales: Int8Scales | None
    precision: str
    batch_size: int = 1


def open_engine(
    graph: bytes, gpu: Gpu, int8_scales: Int8Scales | None = None, input_shape: TensorShape | None = None
) -> Runner:
    """Load or build the single-frame engine for `graph` on `gpu`, with `input_shape` if that is dynamic.

    Returns:
        With `int8_scales`, an INT8 engine. Without them, an FP16 engine, or an FP32 one if FP16 fails.

    Raises:
        BackendError: TensorRT is older than 8.6, or no precision gives a valid engine.
    """
    if not IS_RTX and re.match(r"[2-7]\.|8\.[0-5]\.", TENSORRT_VERSION):
        raise BackendError(f"TensorRT {TENSORRT_VERSION} is not supported: install 8.6 or later")
    precisions = ["int8"] if int8_scales else ["fp16", "fp32"]
    specs = [EngineSpec(graph, input_shape, int8_scales, precision) for precision in precisions]
    for spec in specs:
        if runner := load_cached_engine(spec, gpu):
            return runner
    for spec in specs:
        try:
            return _build_and_cache_engine(spec, gpu)
        except BackendError as error:
            logger.warning("Cannot build an %s engine: %s", spec.precision.upper(), error)
            last_error = error
    hint = "use --backend tensorrt" if int8_scales else "try another TensorRT version"
    raise BackendError(
        f"{RUNTIME_NAME} {TENSORRT_VERSION} built no valid engine on {gpu.name} ({last_error}): {hint}"
    ) from last_error


def open_batch_engine(spec: EngineSpec, gpu: Gpu) -> Runner:
    """Load or build an engine that runs `spec.batch_size` frames per call.

    Raises:
        DyoloError: The build fails, or a frame's output in a batch differs from its single-frame output.
    """
    return load_cached_engine(spec, gpu) or _build_and_cache_engine(spec, gpu)


def build_engine(
    graph: bytes, gpu: Gpu, int8_scales: Int8Scales | None, precision: str, batch_size: int
) -> tuple[Runner, bytes]:
    """Build and validate an engine for the static, single-frame `graph`, without using the cache.

    Returns:
        The runner and its plan.

    Raises:
        DyoloError: The build or the validation fails, or `graph` cannot be batched.
    """
    validator = EngineValidator(graph, int8_scales, batch_size)
    if batch_size > 1:
        validator.validate_batched_graph(set_batch_size(graph, batch_size))
    with _convert_native_errors():
        prepared_graph = prepare_graph(_make_engine_graph(graph, int8_scales, batch_size), precision)
    runner, plan = _compile_with_retries(prepared_graph, gpu, precision)
    try:
        validator.validate_engine(runner)
    except BaseException:
        runner.close()
        raise
    return runner, plan


def _make_engine_graph(graph: bytes, int8_scales: Int8Scales | None, batch_size: int) -> bytes:
    batched_graph = set_batch_size(graph, batch_size) if batch_size > 1 else graph
    return insert_qdq_nodes(batched_graph, int8_scales) if int8_scales else batched_graph


def _get_cache_entry(spec: EngineSpec, gpu: Gpu) -> CacheEntry:
    runtime = f"{RUNTIME_NAME} {TENSORRT_VERSION} {gpu} {platform.system()} {platform.machine()}"
    variant = f"{spec.input_shape} {spec.batch_size} {spec.precision} {spec.int8_scales}"
    return CacheEntry(spec.graph, backend="tensorrt", target=f"{runtime} {variant}")


def load_cached_engine(spec: EngineSpec, gpu: Gpu) -> Runner | None:
    """Return the cached engine for `spec`, or None if it is missing or unusable."""
    cache_entry = _get_cache_entry(spec, gpu)
    if (plan := cache_entry.read_content()) is None:
        return None
    try:
        with _convert_native_errors():
            runner = TensorRtRunner(plan, device=gpu.name, precision=spec.precision)
    except BackendError as error:
        logger.warning("The cache file %s will be rebuilt: %s", cache_entry.path, error)
        return None
    if spec.precision == "fp32":
        logger.warning(
            "Using a cached FP32 engine, because the FP16 build failed. To retry FP16, delete %s",
            cache_entry.path,
        )
    return runner


def _build_and_cache_engine(spec: EngineSpec, gpu: Gpu) -> Runner:
    batch_description = f" for batch size {spec.batch_size}" if spec.batch_size > 1 else ""
    logger.warning(
        "Building an %s engine%s with %s %s on %s, because none is cached. This can take minutes",
        *(spec.precision.upper(), batch_description, RUNTIME_NAME, TENSORRT_VERSION, gpu.name),
    )
    graph = make_static_graph(spec.graph, spec.input_shape) if spec.input_shape else spec.graph
    runner, plan = build_engine(graph, gpu, spec.int8_scales, spec.precision, spec.batch_size)
    cache_entry = _get_cache_entry(spec, gpu)
    cache_entry.write_content(plan)
    logger.info("The engine's output matches the CPU reference. Its cache file is %s", cache_entry.path)
    return runner


def _compile_with_retries(prepared_graph: bytes, gpu: Gpu, precision: str) -> tuple[Runner, bytes]:
    """Return the runner and the plan of the first build strategy whose engine builds and loads."""
    strategies = list_build_strategies(precision)
    while True:
        try:
            with _convert_native_errors():
                plan = build_plan(prepared_graph, precision, strategies.pop(0))
                return TensorRtRunner(plan, device=gpu.name, precision=precision), plan
        except BackendError as error:
            if not strategies:
                raise
            logger.warning("Retrying the build with %s: %s", strategies[0].value, str(error))


@contextmanager
def _convert_native_errors() -> Iterator[None]:
    """Convert the exceptions of TensorRT's bindings to BackendError.

    The bindings raise TypeError for an object that TensorRT could not create, and RuntimeError otherwise.
    """
    try:
        yield
    except (RuntimeError, TypeError) as error:
        raise BackendError(format_single_line(error)) from error
