"""The conversion of filter states to the 3D fields of `Tracks`."""

from dataclasses import replace

import numpy as np

from dyolo_ros.model_files.class_names import find_class_mask
from dyolo_ros.perception.motion.edge_model import POSITION, VELOCITY
from dyolo_ros.perception.motion.motions import Motions
from dyolo_ros.perception.motion.pedestrian_velocity import refine_velocities
from dyolo_ros.perception.ranging.position import convert_to_optical_frame
from dyolo_ros.perception.ranging.size_priors import FloatArray
from dyolo_ros.perception.tracks import Tracks

# Between the cuboid and the real object, in x, y and z: in its heights, and in its lengths if the frame cuts
# one side, because the near face may then be outside the frame.
_OFFSET_VARIANCES = np.array([[0.15, 0.1, 0.05], [0.25, 0, 0.55]]) ** 2
_LEVEL_BODY_AXES = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])  # columns: forward, left and up


def add_metric_fields(tracks: Tracks, motions: Motions, level_rotation: FloatArray) -> Tracks:
    """Return `tracks` with 3D fields in the optical frame, from `motions`, which has a row per track."""
    heights, height_variances = motions.height_sums.T[1:] / motions.height_sums.T[0]
    # Axis 0 is the position and the velocity.
    vectors = np.array([motions.states[:, POSITION], motions.states[:, VELOCITY]]) * heights[:, None]
    covariances = np.array(
        [motions.covariances[:, POSITION, POSITION], motions.covariances[:, VELOCITY, VELOCITY]]
    )
    covariances *= heights[:, None, None] ** 2
    offset_scales = np.array([heights, motions.is_side_truncated * motions.sizes[:, 0]])
    covariances.reshape(2, -1, 9)[0, :, ::4] += offset_scales.T**2 @ _OFFSET_VARIANCES
    is_person = find_class_mask(tracks.class_names, "person")[tracks.class_ids]
    if len(rows := (is_person & (heights > 0)).nonzero()[0]) > 1:
        velocities, velocity_covariances = vectors[1].take(rows, 0), covariances[1].take(rows, 0)
        variances = velocity_covariances[:, 2, 2]
        vectors[1, rows, 2], refined_variances = refine_velocities(velocities[:, 2], variances)
        factors = np.sqrt(refined_variances / variances)[:, None]
        velocity_covariances[:, 2] *= factors
        velocity_covariances[:, :, 2] *= factors
        covariances[1, rows] = velocity_covariances
    # The errors of the height and of the calibration scale the position and the velocity alike.
    errors = np.empty((*vectors.shape, 2))
    errors[..., 0] = vectors * np.sqrt(height_variances)[:, None]
    errors[..., 1] = motions.ray_errors * np.hypot(vectors[..., :1], vectors[..., 2:])
    covariances += errors @ errors.swapaxes(2, 3).copy()
    vectors, covariances, is_unknown = convert_to_optical_frame(vectors, covariances, level_rotation)
    sizes = motions.sizes * (heights / motions.sizes[:, 2])[:, None]
    sizes[is_unknown] = 0
    return replace(
        tracks,
        positions=vectors[0],
        covariances=covariances[0],
        velocities=vectors[1],
        velocity_covariances=covariances[1],
        sizes=sizes,
        axes=level_rotation.T @ _LEVEL_BODY_AXES,
    )
