"""Compilation of an ONNX graph to a serialized engine (a plan), on TensorRT 8.6, 10, 11 and RTX."""

from enum import Enum
from typing import TYPE_CHECKING, Any

import onnx

from dyolo_ros.backends.onnx_editing import fold_weights
from dyolo_ros.backends.runner import format_single_line
from dyolo_ros.backends.tensorrt.fp16 import Operation, convert_to_fp16, find_fp16_operations
from dyolo_ros.backends.tensorrt.library import import_tensorrt
from dyolo_ros.errors import BackendError

if TYPE_CHECKING:
    import tensorrt as trt
else:
    trt = import_tensorrt()

IS_RTX = trt.__name__.startswith("tensorrt_rtx")
RUNTIME_NAME = "TensorRT-RTX" if IS_RTX else "TensorRT"
TENSORRT_VERSION: str = trt.__version__
# Up to TensorRT 10, a flag lets the builder select FP16 per layer. From 11, the graph's types set it.
HAS_FP16_FLAG = hasattr(trt.BuilderFlag, "FP16")
NEEDS_EXPLICIT_BATCH = not IS_RTX and TENSORRT_VERSION.startswith("8.")

# TensorRT requires one logger per process. A logger implemented in Python would suppress KeyboardInterrupt.
TENSORRT_LOGGER = trt.Logger(trt.ILogger.Severity.ERROR)

_WORKSPACE_BYTES = 1 << 30  # the default is all GPU memory, which a Jetson shares with the CPU


class BuildStrategy(Enum):
    """A variant of the builder's configuration. Its value describes it in the log."""

    DEFAULT = "the default configuration"
    CURRENT_DEVICE = "the current device as the target"
    PREFERRED_CONSTRAINTS = "preferred instead of mandatory FP32 constraints"


def list_build_strategies(precision: str) -> list[BuildStrategy]:
    """Return the strategies that the installed runtime has for `precision`, in order of preference."""
    if IS_RTX:
        # An engine is cached for one GPU, so it need not be portable. The default targets omit some GPUs.
        return [BuildStrategy.CURRENT_DEVICE, BuildStrategy.DEFAULT]
    if HAS_FP16_FLAG and precision != "fp32":
        # The build fails under OBEY_PRECISION_CONSTRAINTS if one constrained layer has no FP32 kernel.
        return [BuildStrategy.DEFAULT, BuildStrategy.PREFERRED_CONSTRAINTS]
    return [BuildStrategy.DEFAULT]


def prepare_graph(graph: bytes, precision: str) -> bytes:
    """Convert `graph` to the form that the installed TensorRT version requires.

    Args:
        graph: A serialized ONNX graph. For "int8", it must already contain its Q/DQ nodes.
        precision: "fp32", "fp16" or "int8". For "int8", unquantised nodes are converted as for "fp16".
    """
    model = onnx.load_from_string(graph)
    fold_weights(model)
    if precision != "fp32" and not HAS_FP16_FLAG:
        convert_to_fp16(model)
    return model.SerializeToString()


def build_plan(
    prepared_graph: bytes, precision: str, strategy: BuildStrategy = BuildStrategy.DEFAULT
) -> bytes:
    """Compile the result of `prepare_graph` to a serialized engine. This can take minutes.

    Raises:
        BackendError: TensorRT cannot parse `prepared_graph`, or cannot build the engine.
    """
    builder = trt.Builder(TENSORRT_LOGGER)
    network = builder.create_network(_get_network_flags())
    parser = trt.OnnxParser(network, TENSORRT_LOGGER)  # owns the weights, so it must outlive the build
    if not parser.parse(prepared_graph):
        reason = format_single_line(parser.get_error(0)) if parser.num_errors else "see its log above"
        raise BackendError(f"TensorRT cannot parse the model: {reason}")
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    if IS_RTX and strategy is BuildStrategy.CURRENT_DEVICE:
        config.num_compute_capabilities = 1
        if not config.set_compute_capability(trt.ComputeCapability.CURRENT, 0):
            raise BackendError("TensorRT-RTX does not accept the current device as a target")
    if HAS_FP16_FLAG and precision != "fp32":
        config.set_flag(trt.BuilderFlag.FP16)
        if precision == "int8":
            config.set_flag(trt.BuilderFlag.INT8)
        if strategy is BuildStrategy.PREFERRED_CONSTRAINTS:
            config.set_flag(trt.BuilderFlag.PREFER_PRECISION_CONSTRAINTS)
        else:
            config.set_flag(trt.BuilderFlag.OBEY_PRECISION_CONSTRAINTS)
        for layer in find_fp32_layers(network):
            layer.precision = trt.DataType.FLOAT
            for index in range(layer.num_outputs):
                layer.set_output_type(index, trt.DataType.FLOAT)
    plan: Any = builder.build_serialized_network(network, config)
    if plan is None:
        raise BackendError("TensorRT cannot build the engine: see its log above")
    return bytes(plan)


def find_fp32_layers(network: trt.INetworkDefinition) -> list[trt.ILayer]:
    """Return the floating-point layers of `network` that must stay in FP32: those after all convolutions."""
    layers = [network.get_layer(index) for index in range(network.num_layers)]
    operations = [_convert_layer_to_operation(layer) for layer in layers]
    fp16_indices = find_fp16_operations(operations)
    return [
        layer
        for index, (layer, operation) in enumerate(zip(layers, operations, strict=True))
        # TensorRT rejects a floating-point precision for layers that operate on shapes or integers.
        if index not in fp16_indices
        and len(operation.output_names) == layer.num_outputs
        and (operation.input_names or not layer.num_inputs)
    ]


def _convert_layer_to_operation(layer: trt.ILayer) -> Operation:
    return Operation(
        layer.type in (trt.LayerType.CONVOLUTION, trt.LayerType.DECONVOLUTION, trt.LayerType.QUANTIZE),
        _get_float_tensor_names([layer.get_input(index) for index in range(layer.num_inputs)]),
        _get_float_tensor_names([layer.get_output(index) for index in range(layer.num_outputs)]),
    )


def _get_float_tensor_names(tensors: list[trt.ITensor]) -> list[str]:
    return [
        tensor.name
        for tensor in tensors
        # An omitted optional input is None.
        if tensor is not None and tensor.dtype == trt.DataType.FLOAT and not tensor.is_shape_tensor
    ]


def _get_network_flags() -> int:
    if NEEDS_EXPLICIT_BATCH:
        return 1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH)
    if HAS_FP16_FLAG:
        return 0
    return 1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED)
