"""Comparison of an output with its reference, using tolerances that allow only rounding error."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Tolerances for the relative errors (see `compute_relative_errors`) in each row of the output.
MEAN_ERROR_TOLERANCE = 0.02
MEAN_SCORE_ERROR_TOLERANCE = 0.05  # the sigmoid turns a large logit's rounding error into a relative error
MAX_ERROR_TOLERANCE = 0.5
# For the maximum error, a score counts as at least this fraction of its row's maximum. Near the cut-off of a
# top-k selection in the graph, FP16 rounding changes a small score by about 10% of that maximum.
MAX_ERROR_SCORE_FLOOR = 0.5
# FP16 rounding moves some activations to the adjacent INT8 level, and this propagates through later layers.
# A correct INT8 engine's error is therefore about as large as the quantisation error, so these multiples
# of the quantisation error are added to the tolerances.
INT8_MEAN_ERROR_FACTOR = 1.5
INT8_MAX_ERROR_FACTOR = 4.0
# Those wider tolerances could accept an engine that detects nothing, so each class's score sum is checked.
INT8_MIN_SCORE_SUM_RATIO = 0.5

_BOX_ROW_COUNT = 4
_RECTANGLE_COUNT = 40


def generate_test_inputs(template: NDArray[Any], input_count: int = 2) -> list[NDArray[Any]]:
    """Return `input_count` distinct, deterministic images with the shape and dtype of `template`.

    The values are in 0..255 for uint8, and in 0..1 for floating point.
    """
    max_value = 255 if template.dtype == np.uint8 else 1
    return [
        (_generate_test_image(template.shape, seed) * max_value).astype(template.dtype)
        for seed in range(1, input_count + 1)
    ]


def describe_output_mismatch(
    output: NDArray[Any], reference: NDArray[Any], unquantised_reference: NDArray[Any] | None = None
) -> str | None:
    """Describe how `output` differs from `reference`, or return None if FP16 rounding explains it.

    Args:
        output: The output under test.
        reference: The expected output.
        unquantised_reference: If `reference` is from an INT8 graph, the floating-point graph's output.
            The tolerances increase with the difference between the two references.
    """
    if output.shape != reference.shape:
        return f"expected output shape {reference.shape}, got {output.shape}"
    if not (np.isfinite(output).all() and np.isfinite(reference).all()):
        return "the output or its reference contains NaN or infinity"
    float_reference = reference if unquantised_reference is None else unquantised_reference
    quantisation_errors = compute_relative_errors(float_reference, reference)
    max_errors, max_quantisation_errors = (
        compute_relative_errors(array, reference, MAX_ERROR_SCORE_FLOOR).max(1)
        for array in (output, float_reference)
    )
    for row_index, errors in enumerate(compute_relative_errors(output, reference)):
        mean_error, max_error = errors.mean(), max_errors[row_index]
        if row_index < _BOX_ROW_COUNT:
            base_tolerance, group_errors = MEAN_ERROR_TOLERANCE, max_quantisation_errors[:_BOX_ROW_COUNT]
        else:
            base_tolerance, group_errors = (
                MEAN_SCORE_ERROR_TOLERANCE,
                max_quantisation_errors[_BOX_ROW_COUNT:],
            )
        mean_tolerance = base_tolerance + INT8_MEAN_ERROR_FACTOR * quantisation_errors[row_index].mean()
        # The maximum of a single row has too much variance, so use that of all box rows or all score rows.
        max_tolerance = MAX_ERROR_TOLERANCE + INT8_MAX_ERROR_FACTOR * group_errors.max()
        if not (mean_error <= mean_tolerance and max_error <= max_tolerance):
            return (
                f"output row {row_index} has a mean error of {mean_error:.1%} and a maximum of "
                f"{max_error:.0%}; expected at most {mean_tolerance:.1%} and {max_tolerance:.0%}"
            )
    if unquantised_reference is not None and _is_detector_output(reference):
        actual_sums, expected_sums = (
            _reshape_to_rows(np.abs(array))[_BOX_ROW_COUNT:].sum(1) for array in (output, reference)
        )
        if (is_too_low := actual_sums < INT8_MIN_SCORE_SUM_RATIO * expected_sums).any():
            class_index = is_too_low.argmax()
            return (
                f"the scores of output row {_BOX_ROW_COUNT + class_index} sum to "
                f"{actual_sums[class_index]:.3g}; expected about {expected_sums[class_index]:.3g}"
            )
    return None


def align_detections(output: NDArray[Any], reference: NDArray[Any]) -> NDArray[Any]:
    """Reorder the detections of `output`, of shape (1, 4 + classes, detections), to those of `reference`.

    In a graph that ranks its detections, rounding changes their order, and replaces those at the end
    of the ranking. The tenth of `reference` that matches worst is therefore taken from `reference`.
    """
    if output.shape != reference.shape or not np.isfinite(output).all():
        return output
    actual, expected = output[0], reference[0]
    scales = np.full((len(expected), 1), expected[_BOX_ROW_COUNT:].max())
    scales[:_BOX_ROW_COUNT] = np.abs(expected[2:_BOX_ROW_COUNT]).mean()
    scales = np.maximum(scales, 1e-6)
    distances = np.array([(np.abs(actual - column[:, None]) / scales).sum(axis=0) for column in expected.T])
    aligned_output = output[..., distances.argmin(axis=1)]
    worst_indices = np.argsort(-distances.min(axis=1))[: len(distances) // 10]
    aligned_output[..., worst_indices] = reference[..., worst_indices]
    return aligned_output


def compute_relative_errors(
    output: NDArray[Any], reference: NDArray[Any], score_floor: float = 0.01
) -> NDArray[np.float64]:
    """Return the relative error of each value of `output`, with shape [rows, values].

    A three-dimensional output is treated as a detector's, in either axis order. Errors in its four box
    rows are relative to the box's size. A score's error is relative to the reference score, with a lower
    bound of `score_floor` times the row's maximum: most scores are near zero, so an absolute tolerance
    would accept an engine that detects nothing. Any other output is one row, whose errors are relative to
    each value's magnitude, with the mean magnitude as a lower bound.
    """
    errors = np.abs(output.astype(np.float64) - reference)
    magnitudes = np.abs(reference.astype(np.float64))
    if _is_detector_output(reference):
        errors, magnitudes = _reshape_to_rows(errors), _reshape_to_rows(magnitudes)
        box_sizes = magnitudes[2:_BOX_ROW_COUNT].max(axis=0)
        magnitudes[:_BOX_ROW_COUNT] = np.maximum(box_sizes, np.median(box_sizes))
        scores = magnitudes[_BOX_ROW_COUNT:]
        np.maximum(scores, scores.max(axis=1, keepdims=True) * score_floor, out=scores)
    else:
        errors, magnitudes = errors.reshape(1, -1), np.maximum(magnitudes, magnitudes.mean()).reshape(1, -1)
    return errors / np.maximum(magnitudes, 1e-6)


def _is_detector_output(output: NDArray[Any]) -> bool:
    return output.ndim == 3 and min(output.shape[1:]) > _BOX_ROW_COUNT


def _reshape_to_rows(output: NDArray[np.float64]) -> NDArray[np.float64]:
    """Reshape a detector's `output` to one row per box coordinate or score."""
    rows = np.moveaxis(output, 1 if output.shape[1] <= output.shape[2] else 2, 0)
    return rows.reshape(len(rows), -1)


def _generate_test_image(shape: tuple[int, ...], seed: int) -> NDArray[np.float64]:
    """Generate random coloured rectangles with noise, in 0..1. The two longest axes are the spatial ones."""
    rng = np.random.default_rng(seed)
    spatial_axes = np.argsort(shape)[-2:]
    colour_shape = [1 if axis in spatial_axes else length for axis, length in enumerate(shape)]
    image = np.full(shape, 0.6)
    for _ in range(_RECTANGLE_COUNT):
        rectangle = [slice(None)] * len(shape)
        for axis in spatial_axes:
            start_index = rng.integers(shape[axis])
            rectangle[axis] = slice(
                start_index, start_index + 1 + int(shape[axis] * rng.uniform(0.15, 0.6) ** 2)
            )
        image[tuple(rectangle)] = rng.uniform(0.05, 0.95, colour_shape)
    return image + rng.uniform(-0.02, 0.02, shape)
