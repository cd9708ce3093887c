"""Measures the per-frame latency without inference, from input message to output message, and its scaling.

Run from the repository root: python -m benchmarks.overhead. A stub backend returns precomputed outputs.
"""

import time
from dataclasses import dataclass
from itertools import cycle
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from benchmarks.common.bag_generation import compute_frame_stamp
from benchmarks.common.frames import FULL_HD_SIZE, Encoding, load_street_frames, serialize_frames
from dyolo_ros import Pipeline
from dyolo_ros.commands.console import print_table
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.messages.camera_info import MountCache
from dyolo_ros.messages.cdr import CdrWriter
from dyolo_ros.messages.deserialization import Header, Time, deserialize_image
from dyolo_ros.messages.ego.state import EgoStateSource
from dyolo_ros.messages.image_conversion import decode_image_message
from dyolo_ros.messages.objects.outputs import ObjectOutput, ObjectSerializer, find_withheld_outputs
from dyolo_ros.messages.serialization import get_stamp_seconds, serialize_detections, serialize_float32
from dyolo_ros.perception.calibration import Calibration, Mount
from dyolo_ros.perception.stream import Stream
from dyolo_ros.ros.malloc_tuning import tune_malloc

_CELL_COUNT, _CLASS_COUNT = 5040, 6  # of the default model's output
_CELLS_PER_OBJECT = 8  # cells that score above the threshold, and are therefore NMS candidates
_MAX_CANDIDATE_COUNT = 3000  # the limit of NMS


@dataclass(frozen=True)
class Workload:
    """The input of one measurement."""

    frame_size: ImageSize = FULL_HD_SIZE
    encoding: Encoding = Encoding.BGR8
    object_count: int = 50
    camera_count: int = 1
    frame_count: int = 200  # per camera
    outputs: frozenset[ObjectOutput] = frozenset()  # the planner's topics that have a subscriber


WORKLOADS = {
    "1080p, 50 tracks": Workload(),
    "with detections_3d and time_to_collision": Workload(
        outputs=frozenset({ObjectOutput.DETECTIONS_3D, ObjectOutput.TIME_TO_COLLISION})
    ),
    "with the Autoware topics too": Workload(outputs=frozenset(ObjectOutput)),
    **{
        f"as {encoding.value}": Workload(encoding=encoding, frame_count=60) for encoding in list(Encoding)[1:]
    },
    "no objects": Workload(object_count=0),
    "10 x the objects": Workload(object_count=500, frame_count=60),
    "10 x the pixels": Workload(frame_size=ImageSize(height=3416, width=6072), frame_count=60),
    "10 x the cameras": Workload(camera_count=10, frame_count=40),
    "10 x the frames": Workload(frame_count=2000),
}


class _StubRunner:
    """A `Runner` whose precomputed outputs contain objects that oscillate around the points of a grid."""

    backend = device = precision = "none"

    def __init__(self, workload: Workload) -> None:
        rng, outputs = np.random.default_rng(0), []
        cells_per_object = min(_CELLS_PER_OBJECT, _MAX_CANDIDATE_COUNT // max(workload.object_count, 1))
        object_indices = np.arange(workload.object_count).repeat(cells_per_object)
        cell_indices = rng.choice(_CELL_COUNT, len(object_indices), replace=False)
        grid_size = int(np.ceil(workload.object_count**0.5)) or 1
        spacing = np.array([[600 / grid_size], [330 / grid_size]])
        grid_points = (np.stack(np.divmod(object_indices, grid_size)) + 0.5) * spacing + 15
        for phase in np.linspace(0, 2 * np.pi, 40, endpoint=False):
            output = np.zeros((1, 4 + _CLASS_COUNT, _CELL_COUNT), np.float32)
            centres = grid_points + 10 * np.sin(phase)
            output[0][:2, cell_indices] = centres + rng.normal(0, 0.01, centres.shape) * spacing
            output[0][2:4, cell_indices] = 0.8 * spacing
            output[0, 4 + object_indices % 3, cell_indices] = rng.uniform(0.4, 0.9, len(object_indices))
            outputs += [output] * workload.camera_count
        self._outputs = cycle(outputs)

    def __call__(self, _: NDArray[Any]) -> NDArray[np.float32]:
        return next(self._outputs)


def _create_ego_source() -> EgoStateSource:
    """Return a source with the target frame base_link, and a static transform to the frame `camera`."""
    transform = SimpleNamespace(
        translation=SimpleNamespace(x=2.0, y=0.0, z=1.5),
        rotation=SimpleNamespace(x=-0.5, y=0.5, z=-0.5, w=0.5),
    )
    mount_cache = MountCache("base_link")
    mount_cache.add_transforms(
        [
            SimpleNamespace(
                header=Header(Time(0, 0), "base_link"), child_frame_id="camera", transform=transform
            )
        ]
    )
    return EgoStateSource(mount_cache, target_frame="base_link", odometry_topic="/odom")


def _serialize_odometry(stamp: Time) -> bytes:
    """Serialize a nav_msgs/Odometry in which every number is 0.1."""
    writer = CdrWriter().write_header(Header(stamp, "odom")).write_string("base_link")
    return writer.write_numbers("d", *[0.1] * 85).to_bytes()


# The four frames that are cycled must not count as a frozen camera, which has no tracks.
@patch("dyolo_ros.perception.visibility.freshness._MAX_BUFFER_COUNT", 2)
def measure_latencies_ms(workload: Workload) -> NDArray[np.float64]:
    """Return the latency of each frame of `workload`, in milliseconds.

    It covers deserialization, conversion, resizing, visibility, NMS, tracking, ranging and serialization.
    """
    with patch("dyolo_ros.perception.inference.detector.open_runner", return_value=_StubRunner(workload)):
        pipeline = Pipeline()
    height, width = workload.frame_size
    calibration = Calibration(
        width=width, height=height, k=(width, 0, width / 2, 0, width, height / 2, 0, 0, 1)
    )
    streams = [
        Stream(pipeline, calibration=calibration, mount=Mount(1.5)) for _ in range(workload.camera_count)
    ]
    frames, latencies = serialize_frames(load_street_frames(workload.frame_size, 4), workload.encoding), []
    ego_source, object_serializer = _create_ego_source(), ObjectSerializer("/camera/image_raw")
    for index in range(workload.frame_count):
        ego_source.add_odometry(_serialize_odometry(compute_frame_stamp(index)))
        for stream in streams:
            serialized = frames.get_stamped_message(index, compute_frame_stamp(index))
            start_time = time.perf_counter()
            message = deserialize_image(serialized, compressed=frames.is_compressed)
            header, stamp = message.header, get_stamp_seconds(message.header)
            detections = stream(decode_image_message(message, pipeline.input_sizes), stamp)
            serialize_detections(header, detections)
            serialize_float32(detections.visibility)
            if workload.outputs:
                ego_state = ego_source.look_up_state(header.frame_id, stamp)
                if workload.outputs & (reasons := find_withheld_outputs(detections, ego_state)).keys():
                    raise RuntimeError(f"expected every output, got {reasons}")
                list(object_serializer.serialize_outputs(workload.outputs, header, detections, ego_state))
            latencies.append(time.perf_counter() - start_time)
            if len(detections) != workload.object_count:
                raise RuntimeError(f"expected {workload.object_count} detections, got {len(detections)}")
    if detections.tracks is None or len(detections.tracks) < workload.object_count:
        raise RuntimeError(f"expected {workload.object_count} tracks, got {len(detections.tracks or ())}")
    return 1000 * np.array(latencies)


def main() -> None:
    tune_malloc()  # as in the node
    rows = []
    for name, workload in WORKLOADS.items():
        p50_ms, p99_ms = np.percentile(measure_latencies_ms(workload), (50, 99))
        rows.append([name, f"{p50_ms:.2f}", f"{p99_ms:.2f}"])
    print_table(["Workload", "p50 ms", "p99 ms"], rows)


if __name__ == "__main__":
    main()
