"""Results with confirmed tracks, for the tests of the outputs."""

import numpy as np

from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.tracks import Tracks

CLASS_NAMES = ("car", "Pedestrian", "motorcycle", "traffic light")
LEVEL_AXES = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])  # forward, left and up, in the optical frame
CAR_SIZE = (4.4, 1.8, 1.5)


def make_tracked_detections(positions, velocities=0.0, *, xyxy=(10, 20, 50, 60), velocity_std=0.1):
    """Return a detection and a track at each of `positions`. The classes cycle through `CLASS_NAMES`."""
    positions = np.array(positions, float).reshape(-1, 3)
    track_count = len(positions)
    shared_fields = {
        "track_ids": np.arange(track_count) + 7,
        "xyxy": np.broadcast_to(np.float32(xyxy), (track_count, 4)),
        "scores": np.full(track_count, 0.75, np.float32),
        "class_ids": np.arange(track_count) % len(CLASS_NAMES),
        "class_names": CLASS_NAMES,
        "positions": positions,
        "covariances": np.tile(np.diag([0.04, 0.01, 1.0]), (track_count, 1, 1)),
    }
    tracks = Tracks(
        seconds_since_detection=np.zeros(track_count),
        velocities=np.zeros_like(positions) + velocities,
        velocity_covariances=np.tile(velocity_std**2 * np.eye(3), (track_count, 1, 1)),
        sizes=np.tile(CAR_SIZE, (track_count, 1)),
        axes=LEVEL_AXES,
        **shared_fields,
    )
    return Detections(tracks=tracks, time_to_collision=np.inf, **shared_fields)
