"""Running the pipeline on every frame of a bag, and writing the node's messages to another bag."""

import logging
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Mapping

from dyolo_ros.bags import typestore
from dyolo_ros.bags.frame_reader import BagFrame, BagFrameReader
from dyolo_ros.bags.object_writer import ObjectWriter
from dyolo_ros.bags.reader import BagReader
from dyolo_ros.bags.skip_counter import SkipCounter
from dyolo_ros.bags.storage.records import BagMessage
from dyolo_ros.bags.writer import BagWriter
from dyolo_ros.errors import FrameError
from dyolo_ros.imaging.image import Image
from dyolo_ros.messages.markers import serialize_markers
from dyolo_ros.messages.serialization import serialize_detections, serialize_float32, serialize_label_info
from dyolo_ros.messages.topics import NODE_NAME
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.output.drawing import draw_detections
from dyolo_ros.perception.pipeline import Pipeline
from dyolo_ros.perception.stream import Stream
from dyolo_ros.prefetch import prefetch_items

LABEL_INFO_TOPIC = f"/{NODE_NAME}/label_info"
RECORDED_NAMESPACE = "/recorded"  # for a copied topic whose name collides with an output topic
_FLUSH_INTERVAL_FRAMES = 100
_MAX_BATCH_BYTES = 16 << 20
_MAX_BATCH_MESSAGE_COUNT = 1000

logger = logging.getLogger(__name__)


class BagReplayer:
    """Processes a bag's frames and writes the results.

    Args:
        pipeline: The pipeline that all cameras share.
        frame_reader: Converts the source bag's messages to frames.
        writer: The output bag.
        tracking: Whether to assign track ids.
        copy_source: Whether to also write the source bag's messages.
        video_writers: By image topic, a function that receives each annotated frame.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        frame_reader: BagFrameReader,
        writer: BagWriter,
        *,
        tracking: bool = True,
        copy_source: bool = False,
        video_writers: Mapping[str, Callable[[Image], None]],
    ) -> None:
        self._pipeline, self._frame_reader, self._writer = pipeline, frame_reader, writer
        self._copy_source, self._video_writers = copy_source, video_writers
        self._streams = {name: Stream(pipeline, tracking=tracking) for name in frame_reader.cameras}
        self._output_topics = {LABEL_INFO_TOPIC}
        self.object_writers: dict[str, ObjectWriter] = {}
        for name, camera in frame_reader.cameras.items():
            self.object_writers[name] = ObjectWriter(writer, camera, frame_reader.ego_source)
            self._output_topics.update(self.object_writers[name].topic_names)
            self._output_topics.update((camera.detections, camera.markers, camera.visibility))
        self.processed_frame_count = 0
        self.class_counts: Counter[str] = Counter()
        self.skip_counter = SkipCounter()

    def replay_frames(self, bag: BagReader) -> Generator[BagFrame, None, None]:
        """Yield each frame of `bag` after its results are written. The caller may stop after any frame."""
        if self._copy_source:
            for name in sorted({topic.name for topic in bag.message_counts} & self._output_topics):
                logger.info("the source topic %s is copied as %s", name, _add_recorded_namespace(name))
        frame_count = 0
        for source_messages, frames in prefetch_items(self._read_batches(bag)):
            for message in source_messages:
                self._copy_message(message)
            for frame in frames:
                self._process_frame(frame)
                frame_count += 1
                if frame_count % _FLUSH_INTERVAL_FRAMES == 0:
                    self._writer.flush()
                yield frame

    def _read_batches(self, bag: BagReader) -> Iterator[tuple[list[BagMessage], list[BagFrame]]]:
        """Yield each frame with the messages to copy before it, so that prefetching reads one frame ahead."""
        batch: list[BagMessage] = []
        batch_bytes = 0
        for message in bag.read_messages(None if self._copy_source else self._frame_reader.topic_names):
            if self._copy_source:
                batch.append(message)
                batch_bytes += len(message.data)
            frames = self._frame_reader.process_message(message, self._pipeline.decode_sizes)
            if frames or batch_bytes > _MAX_BATCH_BYTES or len(batch) >= _MAX_BATCH_MESSAGE_COUNT:
                yield batch, frames
                batch, batch_bytes = [], 0
        yield batch, self._frame_reader.flush_frames(self._pipeline.decode_sizes)

    def _copy_message(self, message: BagMessage) -> None:
        topic = message.topic
        if topic.name in self._output_topics:
            message = message._replace(topic=topic._replace(name=_add_recorded_namespace(topic.name)))
        self._writer.copy_message(message)

    def _process_frame(self, frame: BagFrame) -> None:
        camera, detections = frame.camera, None
        try:
            stream = self._streams[camera.image]
            detections = stream.process_prepared_frame(frame.prepare_for_stream(stream))
        except FrameError as error:
            self.skip_counter.record_error(f"{camera.image}, frame {frame.index}", error)
        else:
            self._write_detections(frame, detections)
        visibility = serialize_float32(0.0 if detections is None else detections.visibility)
        self._writer.write_message(camera.visibility, typestore.FLOAT32, frame.log_time_ns, visibility)
        write_frame = self._video_writers.get(camera.image)
        if write_frame and not isinstance(frame.decoded_image, FrameError):
            image = frame.decoded_image.decode_full_resolution()
            write_frame(image if detections is None else draw_detections(image, detections))

    def _write_detections(self, frame: BagFrame, detections: Detections) -> None:
        camera, header, log_time_ns = frame.camera, frame.header, frame.log_time_ns
        if not self.processed_frame_count:
            label_info = serialize_label_info(
                header, self._pipeline.class_names, self._pipeline.lowest_min_score
            )
            self._writer.write_message(
                LABEL_INFO_TOPIC, typestore.LABEL_INFO, log_time_ns, label_info, latched=True
            )
        serialized = serialize_detections(header, detections)
        self._writer.write_message(camera.detections, typestore.DETECTIONS, log_time_ns, serialized)
        self.object_writers[camera.image].write_frame(frame, detections)
        # The Marker message has different fields in ROS 1.
        if detections.positions is not None and not self._writer.is_ros1:
            markers = serialize_markers(header, detections)
            self._writer.write_message(camera.markers, typestore.MARKERS, log_time_ns, markers)
        self.processed_frame_count += 1
        self.class_counts.update(detections.names)


def _add_recorded_namespace(topic_name: str) -> str:
    return f"{RECORDED_NAMESPACE}/{topic_name.lstrip('/')}"
