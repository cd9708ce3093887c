"""The noise model of a detector's box edges, as measured on held-out dashcam frames."""

import numpy as np
from numpy.typing import NDArray

# Between frames, for a confident box, as benchmarks/box_noise.py measures it: left, top, right and bottom.
EDGE_STD_PIXELS = np.array([[1.0], [0.7], [1.0], [0.7]])  # of the network input
EDGE_STD_PER_HEIGHT = np.array([[0.028], [0.024], [0.028], [0.024]])


def compute_variance_factors(scores: NDArray[np.floating]) -> NDArray[np.floating]:
    """Return the factor on the edge variance for each of `scores`: 1 from 0.65 up, and 4 at 0.15."""
    return np.maximum(2.3 - 2 * scores, 1) ** 2
