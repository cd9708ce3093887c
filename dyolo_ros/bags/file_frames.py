"""Video and image files as bag frames, so that one loop processes every kind of recording."""

from collections.abc import Iterator

from dyolo_ros.bags.frame_reader import NANOSECONDS_PER_SECOND, BagFrame
from dyolo_ros.errors import FrameError, InputError
from dyolo_ros.imaging.image_decoder import DecodedImage
from dyolo_ros.imaging.media_files import VideoReader
from dyolo_ros.messages.deserialization import Header, Time
from dyolo_ros.messages.topics import CameraTopics
from dyolo_ros.perception.camera_setup import CameraSetup


def build_file_frame(
    name: str, image: DecodedImage | FrameError, setup: CameraSetup, index: int = 0, seconds: float = 0.0
) -> BagFrame:
    """Return the frame `index`, at `seconds`, of an uncalibrated camera with the file's `name`."""
    time_ns = round(seconds * NANOSECONDS_PER_SECOND)
    return BagFrame(CameraTopics(name, "", ""), index, time_ns, Header(Time(0, 0), ""), image, setup=setup)


def read_video_frames(video: VideoReader, setup: CameraSetup) -> Iterator[BagFrame]:
    """Yield the frames of `video`. If it is truncated, a last frame holds the error."""
    name, index = video.path.name, -1
    try:
        for index, image in enumerate(video):
            yield build_file_frame(
                name, DecodedImage.from_frame(image), setup, index, index / video.frame_rate
            )
    except InputError as error:
        yield build_file_frame(name, FrameError(str(error)), setup, index + 1, (index + 1) / video.frame_rate)
