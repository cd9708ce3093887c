"""Validation of each new engine against reference outputs computed on the CPU."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from dyolo_ros.backends.int8_scales import Int8Scales
from dyolo_ros.backends.openvino import OpenVinoRunner
from dyolo_ros.backends.tensorrt.output_comparison import (
    align_detections,
    compute_relative_errors,
    describe_output_mismatch,
    generate_test_inputs,
)
from dyolo_ros.backends.tensorrt.qdq import expand_qdq_to_float_ops, insert_qdq_nodes
from dyolo_ros.errors import BackendError

_InferenceFunction = Callable[[NDArray[Any]], NDArray[Any]]

_FP32_TOLERANCE = 1e-3  # allows for a different order of summation


class EngineValidator:
    """A validator that compares outputs for test frames with those of the CPU in FP32.

    Args:
        graph: The serialized single-frame graph, which gives the reference outputs.
        int8_scales: If given, the reference outputs include the Q/DQ nodes for these scales.
        batch_size: The batch size under test. Each index in the batch is tested with two frames.
        test_frames: `batch_size` + 1 distinct input tensors. The default is synthetic images.
    """

    def __init__(
        self,
        graph: bytes,
        int8_scales: Int8Scales | None = None,
        batch_size: int = 1,
        test_frames: Sequence[NDArray[Any]] = (),
    ) -> None:
        self.batch_size, self._is_quantised = batch_size, int8_scales is not None
        nodes = onnx.load_from_string(graph).graph.node
        self._ranks_detections = any(node.op_type in ("TopK", "NonMaxSuppression") for node in nodes)
        with closing(OpenVinoRunner(graph, fp32=True)) as cpu_runner:
            self._test_frames = test_frames or generate_test_inputs(cpu_runner.input, batch_size + 1)
            self.fp32_outputs = [cpu_runner(frame).copy() for frame in self._test_frames]
        self._expected_outputs = self.fp32_outputs
        if int8_scales is not None:
            quantised_graph = expand_qdq_to_float_ops(insert_qdq_nodes(graph, int8_scales))
            with closing(OpenVinoRunner(quantised_graph, fp32=True)) as cpu_runner:
                self._expected_outputs = [cpu_runner(frame).copy() for frame in self._test_frames]

    def validate_engine(self, engine: _InferenceFunction) -> None:
        """Raise BackendError if the output of `engine` differs from the reference by more than rounding."""
        for index, output in self._run_test_batches(engine):
            unquantised_reference = self.fp32_outputs[index] if self._is_quantised else None
            expected = self._expected_outputs[index]
            aligned_output = align_detections(output, expected) if self._ranks_detections else output
            if mismatch := describe_output_mismatch(aligned_output, expected, unquantised_reference):
                raise BackendError(f"the engine does not match the CPU reference: {mismatch}")
            if self.batch_size > 1 and not _is_nearest_reference(
                aligned_output, self._expected_outputs, index
            ):
                raise BackendError(
                    "the engine does not match the CPU reference: "
                    f"the output for test frame {index} is nearest to another frame's reference"
                )

    def validate_batched_graph(self, batched_graph: bytes) -> None:
        """Raise a DyoloError unless `batched_graph` reproduces the single-frame output for every frame."""
        with closing(OpenVinoRunner(batched_graph, fp32=True)) as cpu_runner:
            for index, output in self._run_test_batches(cpu_runner):
                max_error = compute_relative_errors(output, self.fp32_outputs[index]).max()
                if not max_error <= _FP32_TOLERANCE:
                    raise BackendError(
                        f"the output for test frame {index} depends on the other frames of the batch: "
                        f"expected a relative error of at most {_FP32_TOLERANCE}, got {max_error:.3g}"
                    )
                if not _is_nearest_reference(output, self.fp32_outputs, index):
                    raise BackendError(
                        f"cannot validate batch_size={self.batch_size}: the output for test frame {index} "
                        "is not distinguishable from the other frames'"
                    )

    def _run_test_batches(self, run_inference: _InferenceFunction) -> Iterator[tuple[int, NDArray[Any]]]:
        """Run two overlapping batches, and yield the index and the output of each test frame in them."""
        for start_index in (0, 1):
            batch = np.concatenate(self._test_frames[start_index : start_index + self.batch_size])
            output = run_inference(batch).copy()  # so that a traceback does not reference pinned memory
            expected_shape = np.concatenate(self.fp32_outputs[: self.batch_size]).shape
            if output.shape != expected_shape:
                raise BackendError(f"expected output shape {expected_shape}, got {output.shape}")
            yield from enumerate(np.split(output, self.batch_size), start_index)


def _is_nearest_reference(output: NDArray[Any], references: list[NDArray[Any]], index: int) -> bool:
    """Return whether `output` is nearer to `references[index]` than to every other reference.

    This detects swapped frames whose outputs differ by less than the tolerances.
    """
    distances = [compute_relative_errors(output, reference).mean() for reference in references]
    return bool(distances.pop(index) < min(distances))
