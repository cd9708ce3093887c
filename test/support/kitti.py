"""KITTI's tracking labels as simulated noisy detections, and the IDF1 metric."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.perception.calibration import Calibration, Mount
from dyolo_ros.perception.detections import Detections

CLASS_NAMES = ("Car", "Pedestrian")
MOUNT = Mount(1.65)
FRAME_PERIOD_SECONDS = 0.1
_IMAGE_SIZES_BY_FOCAL_LENGTH = {721: ImageSize(375, 1242), 707: ImageSize(370, 1224)}  # not in the labels


@dataclass
class KittiSequence:
    """One recording. Each array has a row per labelled car or pedestrian in each frame."""

    calibration: Calibration
    image_size: ImageSize
    frame_indices: np.ndarray
    object_ids: np.ndarray
    class_ids: np.ndarray
    is_truncated: np.ndarray
    depths: np.ndarray  # of the nearest corner, in metres
    xyxy: np.ndarray  # with Gaussian noise of 3% of the box size on each edge
    is_detected: np.ndarray  # False for 10% of the rows

    def get_detections(self, row_indices):
        scores = np.full(len(row_indices), 0.9, np.float32)
        return Detections(self.xyxy[row_indices], scores, self.class_ids[row_indices], CLASS_NAMES)

    def group_rows_by_frame(self):
        return [
            np.flatnonzero(self.is_detected & (self.frame_indices == frame_index))
            for frame_index in range(self.frame_indices.max() + 1)
        ]


def read_sequences(directory, seed):
    """Read every sequence in `directory`, with detection noise generated from `seed`."""
    rng = np.random.default_rng(seed)
    label_paths = sorted(directory.glob("label/*.txt"))
    return [_read_sequence(path, directory / "calib" / path.name, rng) for path in label_paths]


def _read_sequence(label_path, calibration_path, rng):
    projection = np.array(calibration_path.read_text().splitlines()[2].split()[1:], float)
    height, width = image_size = _IMAGE_SIZES_BY_FOCAL_LENGTH[int(projection[0])]
    camera_matrix = projection.reshape(3, 4)[:, :3]
    rows = [row for row in map(str.split, label_path.read_text().splitlines()) if row[2] in CLASS_NAMES]
    table = np.array([[*row[:2], CLASS_NAMES.index(row[2]), *row[3:]] for row in rows], float)
    xyxy, (object_width, object_length, z, yaw) = table[:, 6:10], table[:, [11, 12, 15, 16]].T
    noise = rng.normal(0, 0.03, xyxy.shape) * np.tile(xyxy[:, 2:] - xyxy[:, :2], 2)
    return KittiSequence(
        Calibration(width=width, height=height, k=camera_matrix.ravel(), p=projection, rectified=True),
        image_size,
        *table[:, :3].T.astype(np.int64),
        is_truncated=table[:, 3] > 0,
        depths=z - (object_length * abs(np.sin(yaw)) + object_width * abs(np.cos(yaw))) / 2,
        xyxy=np.clip(xyxy + noise, 0, (width, height) * 2).astype(np.float32),
        is_detected=rng.random(len(table)) >= 0.1,
    )


def compute_idf1(sequences, track_ids_by_sequence):
    """Return a lower bound on IDF1, from a greedy matching of object ids to track ids.

    Args:
        sequences: The ground truth.
        track_ids_by_sequence: An array per sequence, with a track id per row, or -1 if none was reported.
    """
    true_positive_count = total_count = 0
    for sequence, track_ids in zip(sequences, track_ids_by_sequence, strict=True):
        is_reported = track_ids >= 0
        pair_counts = Counter(zip(sequence.object_ids[is_reported], track_ids[is_reported], strict=True))
        track_id_by_object = {}
        for (object_id, track_id), pair_count in pair_counts.most_common():
            if object_id not in track_id_by_object and track_id not in track_id_by_object.values():
                track_id_by_object[object_id] = track_id
                true_positive_count += pair_count
        total_count += len(track_ids) + is_reported.sum()
    return 2 * true_positive_count / total_count
