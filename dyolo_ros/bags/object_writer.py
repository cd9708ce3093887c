"""Writing the planner's topics of one camera to a bag."""

import logging
from collections import Counter

from dyolo_ros.bags.frame_reader import BagFrame
from dyolo_ros.bags.writer import BagWriter
from dyolo_ros.messages.ego.state import EgoStateSource
from dyolo_ros.messages.objects.outputs import (
    ObjectOutput,
    ObjectSerializer,
    describe_withheld_outputs,
    find_withheld_outputs,
    get_requested_outputs,
)
from dyolo_ros.messages.topics import CameraTopics
from dyolo_ros.perception.detections import Detections

_MAX_REASON_COUNT = 10  # a reason can contain a number that differs for each frame

logger = logging.getLogger(__name__)


class ObjectWriter:
    """Writes each `ObjectOutput` of `camera` that a frame gets, and counts the reasons for the others."""

    def __init__(self, writer: BagWriter, camera: CameraTopics, ego_source: EgoStateSource) -> None:
        self._writer, self._camera, self._serializer = writer, camera, ObjectSerializer(camera.image)
        self._requested_outputs = get_requested_outputs(ego_source)
        self._outputs = {ObjectOutput.TIME_TO_COLLISION, ObjectOutput.DETECTIONS_3D}
        if not writer.is_ros1:  # the Autoware types exist only in ROS 2
            self._outputs |= {ObjectOutput.ROIS} | self._requested_outputs
        elif ego_source.odometry_topic:
            logger.warning("no tracked_objects: Autoware's messages need a ROS 2 bag for --out")
        self.topic_names = {output.get_topic(camera) for output in self._outputs}
        self._frame_counts_by_reason: Counter[str] = Counter()
        self._is_warning = bool(self._requested_outputs)

    def write_frame(self, frame: BagFrame, detections: Detections) -> None:
        reasons = find_withheld_outputs(detections, frame.ego_state)
        for output, data in self._serializer.serialize_outputs(
            self._outputs - reasons.keys(), frame.header, detections, frame.ego_state
        ):
            self._writer.write_message(output.get_topic(self._camera), output.value, frame.log_time_ns, data)
        self._is_warning |= bool(detections.ranging_error)
        self._frame_counts_by_reason.update(
            describe_withheld_outputs({key: reasons[key] for key in reasons if key in self._outputs})
        )

    def log_summary(self) -> None:
        """Log why outputs were withheld: as a warning if they were configured, or the ranging failed."""
        level = logging.WARNING if self._is_warning else logging.INFO
        for reason, frame_count in self._frame_counts_by_reason.most_common(_MAX_REASON_COUNT):
            logger.log(level, "%s: %s (frames: %d)", self._camera.image, reason, frame_count)
