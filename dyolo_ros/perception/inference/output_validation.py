"""Validation of network outputs."""

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.errors import BackendError


def validate_finite_output(output: NDArray[np.float32], backend: str, model_name: str) -> None:
    """Raise `BackendError` if `output` contains NaN or infinity, which could pass as an empty result."""
    if not np.isfinite(output).all():
        raise BackendError(f"{backend} returned values that are not finite for {model_name}")
