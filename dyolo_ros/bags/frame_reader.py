"""A bag's camera frames, each with the calibration and setup that the node would have used."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, field
from functools import partial

from dyolo_ros.bags import typestore
from dyolo_ros.bags.camera_topics import deserialize_bag_image
from dyolo_ros.bags.ego_reader import BagEgoReader
from dyolo_ros.bags.reader import BagReader
from dyolo_ros.bags.storage.records import BagMessage
from dyolo_ros.errors import FrameError
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.image_decoder import DecodedImage
from dyolo_ros.messages.camera_info import CalibrationCache, MountCache
from dyolo_ros.messages.deserialization import Header, Time
from dyolo_ros.messages.ego.state import EgoState
from dyolo_ros.messages.image_conversion import decode_image_message
from dyolo_ros.messages.topics import CameraTopics
from dyolo_ros.messages.video import ImageMessage, VideoFrame, VideoMessageDecoder
from dyolo_ros.perception.calibration import Calibration
from dyolo_ros.perception.camera_setup import CameraSetup
from dyolo_ros.perception.stream import PreparedFrame, Stream

NANOSECONDS_PER_SECOND = 10**9
_UNRELATED_CLOCK_OFFSET_SECONDS = 86_400  # as between simulated stamps and a recorder on system time
SKIPPED_IMAGE = FrameError("the frame was not decoded")  # the image of a frame that a `FrameFilter` rejects

FrameFilter = Callable[[str, int], bool]  # takes the image topic and the log time in nanoseconds


@dataclass(frozen=True)
class BagFrame:
    camera: CameraTopics
    index: int  # zero-based, among the frames of `camera`
    log_time_ns: int
    header: Header
    decoded_image: DecodedImage | FrameError
    calibration: Calibration | None = None
    setup: CameraSetup = field(default_factory=CameraSetup)
    ego_state: EgoState = field(default_factory=EgoState)

    @property
    def stamp_ns(self) -> int:
        return get_stamp_ns(self.header, self.log_time_ns)

    @property
    def age_seconds(self) -> float:
        """The time from the stamp to the recording, or 0 if the recorder used an unrelated clock."""
        age_seconds = (self.log_time_ns - self.stamp_ns) / NANOSECONDS_PER_SECOND
        return age_seconds if abs(age_seconds) < _UNRELATED_CLOCK_OFFSET_SECONDS else 0.0

    def prepare_for_stream(self, stream: Stream) -> PreparedFrame:
        """Set the calibration and setup of `stream` and preprocess the frame, or raise `FrameError`."""
        if isinstance(self.decoded_image, FrameError):
            # Raising the stored exception would attach a traceback that keeps the message in memory.
            raise copy(self.decoded_image)
        stream.calibration = self.calibration
        self.setup.apply_to_stream(stream)
        return stream.prepare(
            self.decoded_image, self.stamp_ns / NANOSECONDS_PER_SECOND, age_seconds=self.age_seconds
        )


def get_stamp_ns(header: Header, log_time_ns: int) -> int:
    """Return the stamp of `header` in nanoseconds, or `log_time_ns` if the stamp is 0."""
    return header.stamp.sec * NANOSECONDS_PER_SECOND + header.stamp.nanosec or log_time_ns


class BagFrameReader:
    """Converts the messages on `topic_names`, in log time order, to frames.

    Each camera's first CameraInfo and all of /tf_static apply from the first frame, as in a node that
    started before the recording.

    Args:
        bag: The source bag.
        cameras: The topics of each camera to read.
        setups: For each camera, the setup that overrides TF. Empty means none.
        ground_frame: The TF frame on the road surface.
        target_frame: The TF frame of the 3D outputs, or "" for each image's frame.
        odometry_topic: The nav_msgs/Odometry topic, or "" for none.
        frame_filter: Selects the frames to decode. It is called once for each frame, in order.
    """

    def __init__(
        self,
        bag: BagReader,
        cameras: Sequence[CameraTopics],
        *,
        setups: Sequence[CameraSetup] = (),
        ground_frame: str = "base_footprint",
        target_frame: str = "",
        odometry_topic: str = "",
        frame_filter: FrameFilter = lambda topic_name, log_time_ns: True,
    ) -> None:
        self._frame_filter = frame_filter
        self.cameras = {camera.image: camera for camera in cameras}
        self.frame_count = sum(map(bag.get_message_count, self.cameras))
        info_topics = {camera.camera_info for camera in cameras}
        info_topics &= set(bag.get_topic_names(typestore.CAMERA_INFO))
        self._latest_camera_infos = {
            name: message for name in info_topics for message in bag.read_first_messages(name, 1)
        }
        self._video_decoders = {name: VideoMessageDecoder() for name in self.cameras}
        self._log_time_ns = 0  # of the latest camera message
        self._next_frame_indices = dict.fromkeys(self.cameras, 0)
        self._setups = dict(zip(self.cameras, setups or [CameraSetup()] * len(cameras), strict=True))
        self._calibration_caches = {
            name: CalibrationCache(name, setup.rectification) for name, setup in self._setups.items()
        }
        self.ranging_warnings: list[str] = []  # one for each optical frame without a ground frame
        self._mount_cache = MountCache(ground_frame, on_unconnected=self.ranging_warnings.append)
        self._ego_reader = BagEgoReader(
            bag, self._mount_cache, target_frame=target_frame, odometry_topic=odometry_topic
        )
        self.ego_source = self._ego_reader.ego_source
        self.topic_names = {*self.cameras, *info_topics, *self._ego_reader.topic_names}

    def process_message(self, message: BagMessage, input_sizes: Sequence[ImageSize]) -> list[BagFrame]:
        """Return the frames that `message` completes, decoded for the network's `input_sizes`.

        An image gives one frame. So does a video packet, unless the stream has B-frames. A CameraInfo
        message is stored for the following frames.
        """
        topic_name = message.topic.name
        if topic_name in self._latest_camera_infos:
            self._latest_camera_infos[topic_name] = message
        if topic_name in self._ego_reader.topic_names:
            self._ego_reader.process_message(message)
        if topic_name not in self.cameras:
            return []
        self._log_time_ns = message.log_time_ns
        try:
            image_messages = self._video_decoders[topic_name].decode_message(deserialize_bag_image(message))
        except FrameError as error:
            image_messages = [VideoFrame(Header(Time(0, 0), ""), error)]
        return [self._build_frame(topic_name, image_message, input_sizes) for image_message in image_messages]

    def flush_frames(self, input_sizes: Sequence[ImageSize]) -> list[BagFrame]:
        """Return the video frames that are still delayed after the bag's last message."""
        return [
            self._build_frame(topic_name, image_message, input_sizes)
            for topic_name, decoder in self._video_decoders.items()
            for image_message in decoder.flush_frames()
        ]

    def read_frames(self, bag: BagReader, input_sizes: Sequence[ImageSize]) -> Iterator[BagFrame]:
        """Yield the frames of all cameras in `bag`, decoded for the network's `input_sizes`."""
        for message in bag.read_messages(self.topic_names):
            yield from self.process_message(message, input_sizes)
        yield from self.flush_frames(input_sizes)

    def _build_frame(
        self, topic_name: str, image_message: ImageMessage, input_sizes: Sequence[ImageSize]
    ) -> BagFrame:
        camera, index = self.cameras[topic_name], self._next_frame_indices[topic_name]
        self._next_frame_indices[topic_name] += 1
        if not self._frame_filter(topic_name, self._log_time_ns):
            return BagFrame(camera, index, self._log_time_ns, image_message.header, SKIPPED_IMAGE)
        header, calibration = image_message.header, self._get_calibration(camera)
        setup = self._mount_cache.complete_setup(
            self._setups[topic_name], header.frame_id, is_calibrated=calibration is not None
        )
        try:
            decoded_image = decode_image_message(image_message, setup.rotate_sizes(input_sizes))
        except FrameError as error:
            return BagFrame(camera, index, self._log_time_ns, header, copy(error))
        stamp = get_stamp_ns(header, self._log_time_ns) / NANOSECONDS_PER_SECOND
        ego_state = self.ego_source.look_up_state(header.frame_id, stamp)
        return BagFrame(
            camera, index, self._log_time_ns, header, decoded_image, calibration, setup, ego_state
        )

    def _get_calibration(self, camera: CameraTopics) -> Calibration | None:
        message = self._latest_camera_infos.get(camera.camera_info)
        if message is None:
            return None
        deserialize = partial(typestore.deserialize_message, message)
        return self._calibration_caches[camera.image].update_calibration(message.data, deserialize)
