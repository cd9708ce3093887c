"""Selection and serialization of each frame's planner outputs, for the node and for bags."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from enum import Enum
from typing import Any

from dyolo_ros.messages.cdr import CdrWriter
from dyolo_ros.messages.deserialization import Header
from dyolo_ros.messages.ego.state import EgoState, EgoStateSource
from dyolo_ros.messages.objects.autoware import serialize_rois, serialize_tracked_objects
from dyolo_ros.messages.objects.detections_3d import serialize_detections_3d, transform_tracks
from dyolo_ros.messages.objects.ground_motion import compute_ground_motions
from dyolo_ros.messages.serialization import serialize_float32
from dyolo_ros.messages.topics import CameraTopics
from dyolo_ros.perception.detections import Detections


class ObjectOutput(Enum):
    """A topic of each camera, in the order of publication. The value is its message type."""

    TIME_TO_COLLISION = "std_msgs/msg/Float32"
    DETECTIONS_3D = "vision_msgs/msg/Detection3DArray"
    TRACKED_OBJECTS = "autoware_perception_msgs/msg/TrackedObjects"
    ROIS = "tier4_perception_msgs/msg/DetectedObjectsWithFeature"

    @property
    def base_name(self) -> str:
        """The topic name without the camera's prefix."""
        return self.name.lower()

    def get_topic(self, camera: CameraTopics) -> str:
        return camera.prefix + self.base_name


_TRACK_OUTPUTS = (ObjectOutput.TIME_TO_COLLISION, ObjectOutput.DETECTIONS_3D, ObjectOutput.TRACKED_OBJECTS)


def get_requested_outputs(ego_source: EgoStateSource) -> set[ObjectOutput]:
    """Return the outputs that the user has configured, whose absence is logged as a warning."""
    settings = {
        ObjectOutput.DETECTIONS_3D: ego_source.target_frame,
        ObjectOutput.TRACKED_OBJECTS: ego_source.odometry_topic,
    }
    return {output for output, value in settings.items() if value}


def find_withheld_outputs(detections: Detections, ego_state: EgoState) -> dict[ObjectOutput, str]:
    """Return the reason for each output to withhold, because it could be read as "no obstacle"."""
    tracks = detections.tracks
    if not detections.is_fresh:
        return dict.fromkeys(_TRACK_OUTPUTS, f"the frame is {detections.condition.name.lower()}")
    if tracks is None:
        return dict.fromkeys(_TRACK_OUTPUTS, "tracking is off")
    if tracks.positions is None:
        return dict.fromkeys(_TRACK_OUTPUTS, detections.ranging_error or "no calibration from CameraInfo")
    reasons = {}  # a later reason replaces an earlier one
    if len(tracks) and not tracks.has_position.any():
        reasons[ObjectOutput.TRACKED_OBJECTS] = "no track can be ranged"
    if isinstance(ego_state.twist, str):
        reasons[ObjectOutput.TRACKED_OBJECTS] = ego_state.twist
    if detections.time_to_collision is None:  # the velocities are not valid
        reason = detections.ranging_error or "the velocities are unknown"
        reasons[ObjectOutput.TIME_TO_COLLISION] = reasons[ObjectOutput.TRACKED_OBJECTS] = reason
    if isinstance(ego_state.pose, str):
        reasons[ObjectOutput.DETECTIONS_3D] = reasons[ObjectOutput.TRACKED_OBJECTS] = ego_state.pose
    return reasons


def describe_withheld_outputs(reasons: Mapping[ObjectOutput, str]) -> list[str]:
    """Return one phrase for each distinct value of `reasons`, which names the outputs that it applies to."""
    names_by_reason = defaultdict(list)
    for output in ObjectOutput:
        if output in reasons:
            names_by_reason[reasons[output]].append(output.base_name)
    return [f"no {' or '.join(names)}: {reason}" for reason, names in names_by_reason.items()]


class ObjectSerializer:
    """Serializes the outputs of the camera with `image_topic`."""

    def __init__(self, image_topic: str) -> None:
        self._image_topic, self._stream_id = image_topic, 0

    def serialize_outputs(
        self, outputs: Collection[ObjectOutput], header: Any, detections: Detections, ego_state: EgoState
    ) -> Iterator[tuple[ObjectOutput, bytes]]:
        """Yield each of `outputs` with its message. None of them may be in `find_withheld_outputs`."""
        tracks, (frame_id, pose, twist) = detections.tracks, ego_state
        if ObjectOutput.TIME_TO_COLLISION in outputs:
            assert detections.time_to_collision is not None
            yield ObjectOutput.TIME_TO_COLLISION, serialize_float32(detections.time_to_collision)
        if ObjectOutput.DETECTIONS_3D in outputs or ObjectOutput.TRACKED_OBJECTS in outputs:
            assert tracks is not None and not isinstance(pose, str)
            target_header, poses = Header(header.stamp, frame_id), transform_tracks(tracks, pose)
            if ObjectOutput.DETECTIONS_3D in outputs:
                yield ObjectOutput.DETECTIONS_3D, serialize_detections_3d(target_header, tracks, poses)
            if ObjectOutput.TRACKED_OBJECTS in outputs:
                assert not isinstance(twist, str)
                self._stream_id = self._stream_id or self._compute_stream_id(header)
                motions = compute_ground_motions(tracks, poses, twist)
                serialized = serialize_tracked_objects(target_header, tracks, motions, self._stream_id)
                yield ObjectOutput.TRACKED_OBJECTS, serialized
        if ObjectOutput.ROIS in outputs:
            yield ObjectOutput.ROIS, serialize_rois(header, detections)

    def _compute_stream_id(self, first_header: Any) -> int:
        """Return 64 bits that differ between cameras and restarts, and are equal in two replays of a bag."""
        key = CdrWriter().write_header(first_header).write_string(self._image_topic).body
        return int.from_bytes(hashlib.blake2b(key, digest_size=8).digest(), "little")
