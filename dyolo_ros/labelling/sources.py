"""Bags, videos and images as sequences of frames that can be read repeatedly."""

from bisect import bisect_left
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dyolo_ros.bags.camera_topics import find_camera_topics
from dyolo_ros.bags.file_frames import build_file_frame, read_video_frames
from dyolo_ros.bags.frame_reader import (
    NANOSECONDS_PER_SECOND,
    SKIPPED_IMAGE,
    BagFrame,
    BagFrameReader,
    FrameFilter,
)
from dyolo_ros.bags.reader import BagReader
from dyolo_ros.errors import FrameError
from dyolo_ros.imaging.image import Image, ImageSize
from dyolo_ros.imaging.media_files import VideoReader, decode_image_file, is_video
from dyolo_ros.imaging.rotation import rotate_image
from dyolo_ros.messages.topics import build_camera_topics
from dyolo_ros.perception.camera_setup import CameraSetup

SetupBuilder = Callable[[int], list[CameraSetup]]  # returns the setups for a camera count
FrameWithContext = tuple[BagFrame, list[BagFrame], list[BagFrame]]
_MIN_FRAME_INTERVAL_NS = 70_000_000  # a faster camera is subsampled to between 7 and 14 Hz
_MAX_CONTEXT_INTERVAL_NS = 600_000_000
_TIME_TOLERANCE_NS = 1_000_000  # above the rounding error of a time in seconds


@dataclass(frozen=True)
class FrameSource:
    """One bag, video or image."""

    path: Path
    name: str  # a relative path that is unique among the sources
    frame_count: int
    read_frames: Callable[[Sequence[ImageSize], FrameFilter], Iterator[BagFrame]]  # takes the decode sizes
    is_image: bool = False

    def get_file_name(self, frame: BagFrame) -> str:
        """Return the path of `frame` below the dataset's image directory."""
        if self.is_image:
            return self.name
        camera = f"_{frame.camera.image.strip('/')}" if frame.camera.camera_info else ""
        return f"{self.name}{camera}_{frame.index:06d}.jpg".replace("/", "-")


def create_bag_source(
    bag: BagReader, name: str, image_topics: Sequence[str], build_setups: SetupBuilder
) -> FrameSource:
    """Return the source for the `image_topics` of `bag`, or for all its cameras if that is empty."""
    cameras = build_camera_topics(find_camera_topics(bag, image_topics))
    setups = build_setups(len(cameras))

    def read_frames(input_sizes: Sequence[ImageSize], frame_filter: FrameFilter) -> Iterator[BagFrame]:
        frame_reader = BagFrameReader(bag, cameras, setups=setups, frame_filter=frame_filter)
        return frame_reader.read_frames(bag, input_sizes)

    frame_count = sum(bag.get_message_count(camera.image) for camera in cameras)
    return FrameSource(bag.path, name, frame_count, read_frames)


def create_file_source(path: Path, name: str, setup: CameraSetup) -> FrameSource:
    """Return the source for the video or image at `path`. Raise `InputError` if a video is unreadable."""

    def read_filtered_frames(_: Sequence[ImageSize], frame_filter: FrameFilter) -> Iterator[BagFrame]:
        for frame in read_video_frames(VideoReader(path), setup):
            is_error = isinstance(frame.decoded_image, FrameError)
            is_kept = is_error or frame_filter(frame.camera.image, frame.log_time_ns)
            yield frame if is_kept else replace(frame, decoded_image=SKIPPED_IMAGE)

    def read_image_frame(input_sizes: Sequence[ImageSize], _: FrameFilter) -> Iterator[BagFrame]:
        try:
            yield build_file_frame(name, decode_image_file(path, setup.rotate_sizes(input_sizes)), setup)
        except FrameError as error:
            yield build_file_frame(name, error, setup)

    if is_video(path):
        return FrameSource(path, name, VideoReader(path).frame_count, read_filtered_frames)
    return FrameSource(path, name, 1, read_image_frame, is_image=True)


def create_subsampling_filter() -> FrameFilter:
    """Return a filter that rejects each frame that follows the previous one of its camera too closely."""
    last_times_ns: dict[str, int] = {}

    def is_sampled(camera: str, time_ns: int) -> bool:
        if 0 < time_ns - last_times_ns.get(camera, time_ns) < _MIN_FRAME_INTERVAL_NS:
            return False
        last_times_ns[camera] = time_ns
        return True

    return is_sampled


def create_selection_filter(selected_seconds: Iterable[float], *, includes_context: bool) -> FrameFilter:
    """Return a subsampling filter that accepts only the frames at or around the times `selected_seconds`."""
    is_sampled = create_subsampling_filter()
    times_ns = sorted(seconds * NANOSECONDS_PER_SECOND for seconds in selected_seconds)
    margin_ns = _TIME_TOLERANCE_NS + includes_context * _MAX_CONTEXT_INTERVAL_NS

    def is_selected(camera: str, time_ns: int) -> bool:
        is_near = bisect_left(times_ns, time_ns - margin_ns) < bisect_left(times_ns, time_ns + margin_ns)
        return is_sampled(camera, time_ns) and is_near

    return is_selected


def add_context_frames(frames: Iterable[BagFrame], context_count: int) -> Iterator[FrameWithContext]:
    """Yield each frame with up to `context_count` earlier and later ones of its camera, the nearest first.

    A frame that was not decoded is yielded at once, and is the context of no other frame.
    """
    length = 2 * context_count + 1
    windows: dict[str, deque[BagFrame | None]] = defaultdict(lambda: deque([None] * length, length))

    def advance_window(
        window: deque[BagFrame | None], new_frame: BagFrame | None
    ) -> Iterator[FrameWithContext]:
        window.append(new_frame)
        if centre := window[context_count]:
            neighbours = [
                frame
                if frame and abs(frame.log_time_ns - centre.log_time_ns) < _MAX_CONTEXT_INTERVAL_NS
                else None
                for frame in window
            ]
            previous_frames, next_frames = neighbours[:context_count][::-1], neighbours[context_count + 1 :]
            yield centre, list(filter(None, previous_frames)), list(filter(None, next_frames))

    for frame in frames:
        if frame.decoded_image is SKIPPED_IMAGE:
            yield frame, [], []
        else:
            yield from advance_window(windows[frame.camera.image], frame)
    for window in windows.values():
        for _ in range(context_count):
            yield from advance_window(window, None)


def prepare_image(frame: BagFrame) -> Image:
    """Return the full-resolution `frame` upright. Masked pixels are filled, since they get no labels."""
    if isinstance(frame.decoded_image, FrameError):
        raise frame.decoded_image
    size, rotation, mask = frame.decoded_image.source_size, frame.setup.rotation or 0, frame.setup.mask
    image = rotate_image(frame.decoded_image.image, rotation)
    if not mask:
        return image
    mask.validate_frame_size(size)
    return mask.get_resized(size, rotation).fill_ignored_pixels(image)
