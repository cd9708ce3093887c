"""Inversion of the distortion models that CameraInfo can describe.

OpenCV's undistortion is insufficient: the pinhole version stops before convergence on a wide-angle lens,
and the fisheye version is limited to 90 degrees from the optical axis. This module inverts the radial
term with a lookup table, which has neither limit.
"""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial.polynomial import polyval
from numpy.typing import NDArray

_LOOKUP_TABLE_SIZE = 4096
_TANGENTIAL_ITERATION_COUNT = 3


class InverseDistortion:
    """Maps distorted, normalised image coordinates to rays.

    Args:
        coefficients: k1 to k4 for a fisheye model, or k1, k2, p1, p2 and k3 to k6 for a pinhole model.
        is_fisheye: Whether the model is equidistant.
    """

    def __init__(self, coefficients: Sequence[float], *, is_fisheye: bool) -> None:
        coefficients = [*coefficients, *[0.0] * 8]
        self._tangential_coefficients = (0.0, 0.0) if is_fisheye else (coefficients[2], coefficients[3])
        angles = np.linspace(0, np.pi if is_fisheye else np.radians(89), _LOOKUP_TABLE_SIZE)
        with np.errstate(all="ignore"):
            if is_fisheye:
                distorted_radii = angles * polyval(angles**2, [1, *coefficients[:4]])
            else:
                k1, k2, _, _, k3, k4, k5, k6 = coefficients[:8]
                radii = np.tan(angles)
                numerators = radii * polyval(radii**2, [1, k1, k2, k3])
                distorted_radii = numerators / polyval(radii**2, [1, k4, k5, k6])
            # A fitted polynomial is valid only up to its first maximum.
            is_monotonic = np.logical_and.accumulate(np.diff(distorted_radii, prepend=-1) > 0)
        self._distorted_radii, self._angles = distorted_radii[is_monotonic], angles[is_monotonic]

    def compute_rays(self, x: NDArray[np.float64], y: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return rays (3, ...) for distorted points (`x`, `y`) at z = 1, or NaN outside the valid range."""
        rays = self._invert_radial_distortion(x, y)
        p1, p2 = self._tangential_coefficients
        for _ in range(_TANGENTIAL_ITERATION_COUNT if p1 or p2 else 0):
            u, v = rays[:2] / rays[2]
            squared_radius, cross_term = u * u + v * v, 2 * (p2 * u + p1 * v)
            rays = self._invert_radial_distortion(
                x - u * cross_term - p2 * squared_radius, y - v * cross_term - p1 * squared_radius
            )
        return rays

    def _invert_radial_distortion(
        self, x: NDArray[np.float64], y: NDArray[np.float64]
    ) -> NDArray[np.float64]:
        radius = np.sqrt(x * x + y * y) + 1e-12
        angle = np.interp(radius, self._distorted_radii, self._angles, right=np.nan)
        scale = np.sin(angle) / radius
        return np.array([x * scale, y * scale, np.cos(angle)])
