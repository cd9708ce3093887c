"""Estimation of 3D positions and their covariances from the 2D boxes of one frame."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.perception.calibration import Calibration
from dyolo_ros.perception.ranging.box_angles import (
    BoxAngles,
    Vector,
    compute_box_angles,
    compute_level_rotation,
)
from dyolo_ros.perception.ranging.inverse_distance import estimate_inverse_distance
from dyolo_ros.perception.ranging.size_priors import FloatArray, SizePriors

UNKNOWN_VARIANCE = 1e6  # square metres, on each axis of an object whose position cannot be estimated

_CENTRE_OFFSET_STD = 0.15  # between the centres of the near face and the box, as a fraction of the box size
_MIN_POSITION_STD = 0.02  # metres
_AMBIGUITY_STD_FRACTION = 0.6  # of the distance between the raw and the rectified interpretation
_IDENTITY = np.eye(3)


class BoxRanges(NamedTuple):
    """The ranging results for the N boxes of one frame, in the level frame. Degenerate boxes have NaN."""

    angles: BoxAngles
    sizes: SizePriors
    distances: FloatArray  # (N,) horizontal, in metres
    relative_variances: FloatArray  # (N,) of `distances`, over their square; NaN if the scale is unknown
    rays: FloatArray  # (3, N) positions divided by `distances`
    ray_errors: FloatArray  # (3, N) one standard deviation of `rays`, if the rectification is a guess
    level_rotation: FloatArray  # (3, 3) from the optical frame to the level frame


@np.errstate(all="ignore")
def estimate_ranges(
    xyxy: NDArray[np.float32],
    sizes: SizePriors,
    image_size: ImageSize,
    calibration: Calibration,
    *,
    down: Vector,
    camera_height: float | None,
    reported_count: int,
) -> BoxRanges:
    """Estimate the distance and direction of the centre of each object's near face.

    Args:
        xyxy: N boxes.
        sizes: The typical dimensions of each object.
        image_size: The size of the frame to which the boxes refer.
        calibration: The camera's intrinsics.
        down: The road's downward unit normal, in the optical frame.
        camera_height: Metres above the road, or None if unknown.
        reported_count: The number of leading boxes that are reliable enough to estimate the road's pitch.
    """
    angles = compute_box_angles(xyxy, image_size, calibration, down)
    inverse_distances, relative_variances = estimate_inverse_distance(
        angles, sizes, camera_height, reported_count
    )
    distances = np.where((inverse_distances > 0) & (angles.pixel_slope > 0), 1 / inverse_distances, np.nan)
    rays = angles.compute_centre_rays()
    ray_errors = np.zeros_like(rays)
    if calibration.alternative:
        other_angles = compute_box_angles(xyxy, image_size, calibration.alternative, down)
        other_rays = other_angles.compute_centre_rays() * (angles.pixel_slope / other_angles.pixel_slope)
        ray_errors = np.where(np.isfinite(other_rays), _AMBIGUITY_STD_FRACTION * (other_rays - rays), 0)
    return BoxRanges(
        angles, sizes, distances, relative_variances, rays, ray_errors, compute_level_rotation(down)
    )


@np.errstate(all="ignore")
def compute_positions(ranges: BoxRanges) -> tuple[FloatArray, FloatArray]:
    """Return the positions (N, 3) and covariances (N, 3, 3) for `ranges`, in the optical frame."""
    angles, sizes, rays = ranges.angles, ranges.sizes, ranges.rays
    error_axes = np.zeros((4, *rays.shape))  # radial, ambiguity, horizontal and vertical
    error_axes[0], error_axes[1] = rays * np.sqrt(ranges.relative_variances), ranges.ray_errors
    error_axes[2, 0], error_axes[2, 2] = rays[2], -rays[0]
    error_axes[2] *= _CENTRE_OFFSET_STD * (angles.azimuths[2] - angles.azimuths[0])
    error_axes[3, 1] = _CENTRE_OFFSET_STD * (angles.slopes[3] - angles.slopes[1])
    error_axes *= ranges.distances
    covariances = error_axes.T.copy() @ error_axes.transpose(2, 0, 1).copy()
    # The centre may lie in the part of the object that is outside the frame.
    is_truncated = angles.is_truncated[:2] | angles.is_truncated[2:]
    truncation_std = np.maximum(is_truncated[0] * sizes.length / 2, is_truncated[1] * sizes.height / 6)
    covariances.reshape(-1, 9)[:, ::4] += (truncation_std**2 + _MIN_POSITION_STD**2)[:, None]
    positions = (rays * ranges.distances).T
    positions, covariances, _ = convert_to_optical_frame(
        positions[None], covariances[None], ranges.level_rotation
    )
    return positions[0], covariances[0]


def convert_to_optical_frame(
    vectors: FloatArray, covariances: FloatArray, level_rotation: FloatArray
) -> tuple[FloatArray, FloatArray, NDArray[np.bool_]]:
    """Rotate K `vectors` (K, N, 3) and `covariances` (K, N, 3, 3) of N objects from the level frame.

    Returns:
        Both, and a mask of the objects with a NaN or excessive variance. Their vectors are zero, with
        `UNKNOWN_VARIANCE`.
    """
    is_unknown = ~(covariances.reshape(len(vectors), -1, 9) @ _IDENTITY.ravel() < UNKNOWN_VARIANCE).all(0)
    kronecker_product = (level_rotation[:, None, :, None] * level_rotation[:, None]).reshape(9, 9)
    vectors = vectors @ level_rotation
    covariances = (covariances.reshape(-1, 9) @ kronecker_product).reshape(covariances.shape)
    if is_unknown.any():
        vectors[:, is_unknown], covariances[:, is_unknown] = 0, UNKNOWN_VARIANCE * _IDENTITY
    return vectors, covariances, is_unknown
