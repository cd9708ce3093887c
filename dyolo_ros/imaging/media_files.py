"""Reading and writing of image and video files. Error messages include the file path."""

import errno
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from dyolo_ros.errors import FrameError, InputError
from dyolo_ros.files import replace_durably, select_partial_result_path, write_atomically
from dyolo_ros.imaging.image import Image, ImageSize, resize_image, validate_image_size
from dyolo_ros.imaging.image_decoder import DecodedImage, decode_image_bytes
from dyolo_ros.imaging.letterbox import TargetSize
from dyolo_ros.imaging.memory_errors import convert_memory_errors

IMAGE_SUFFIXES = frozenset(
    {".bmp", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
)
VIDEO_SUFFIXES = frozenset({".avi", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".ts", ".webm", ".wmv"})
_MAX_IMAGE_BYTES = 1 << 30
_MP4_BOX_HEADER = struct.Struct(">I4sQ")  # size, type, and the 64-bit size that applies if size is 1
_DEFAULT_FRAME_RATE = 30.0  # frames per second, for a video whose metadata has no frame rate


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def read_image(path: Path) -> Image:
    """Decode the image file at `path` at full resolution, or raise `FrameError`."""
    return decode_image_file(path, None).image


def decode_image_file(path: Path, target_size: TargetSize | None) -> DecodedImage:
    """Decode the image file at `path`.

    Args:
        path: The file to read.
        target_size: The network input size, as for `decode_image_bytes`. None selects full resolution.

    Raises:
        FrameError: The file is unreadable, too large or not a valid image.
    """
    try:
        if (byte_count := path.stat().st_size) > _MAX_IMAGE_BYTES:
            raise FrameError(f"the file size of {byte_count:,} bytes is above the limit of 1 GiB per image")
        with convert_memory_errors():
            return decode_image_bytes(path.read_bytes(), target_size)
    except OSError as error:
        raise FrameError(f"{path}: {error.strerror}") from error
    except FrameError as error:
        raise FrameError(f"{path}: {error}") from error


def write_image(path: Path, image: Image) -> None:
    """Write `image` atomically, in the format given by the suffix of `path`."""
    is_encoded, data = cv2.imencode(path.suffix.lower().replace(".jfif", ".jpg"), image)
    if not is_encoded:
        raise InputError(f"cannot encode {path} with the size {image.shape[1]}x{image.shape[0]}")
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(data.tobytes())


class VideoReader:
    """A single-pass iterable over the frames of a video file.

    Iteration over a truncated file raises `InputError` after the last decodable frame.

    Attributes:
        path: The video file.
        frame_rate: Frames per second.
        frame_count: The number of frames in the metadata. Some containers only give an estimate.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._capture = cv2.VideoCapture(str(path.absolute()), cv2.CAP_FFMPEG)
        if not self._capture.isOpened():
            raise InputError(f"{path}: not a video, or empty, corrupt or truncated")
        height = int(self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        width = int(self._capture.get(cv2.CAP_PROP_FRAME_WIDTH))
        try:
            validate_image_size(ImageSize(height, width))
        except FrameError as error:
            raise InputError(f"{path}: {error}") from error
        self.frame_rate = self._capture.get(cv2.CAP_PROP_FPS) or _DEFAULT_FRAME_RATE
        self.frame_count = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT)))

    def __iter__(self) -> Iterator[Image]:
        decoded_count, position_seconds = 0, 0.0
        while (frame := self._capture.read()[1]) is not None:
            decoded_count += 1
            position_seconds = self._capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield np.asarray(frame)
        self._capture.release()
        # A variable frame rate gives fewer frames than `frame_count`, so also use the last timestamp.
        position_frames = max(decoded_count, position_seconds * self.frame_rate + 1)
        tolerance_frames = max(2, min(0.05 * self.frame_count, self.frame_rate))
        if not decoded_count or position_frames < self.frame_count - tolerance_frames:
            raise InputError(
                f"{self.path}: corrupt or truncated after {decoded_count} of {self.frame_count} frames"
            )


@contextmanager
def open_video_writer(path: Path, frame_rate: float) -> Iterator[Callable[[Image], None]]:
    """Yield a function that appends a frame to the MP4 file `path`, resized to the first frame's size.

    The file is created when the context exits. After an exception it has the frames already written, and
    its path is that of `select_partial_result_path`.

    Raises:
        OSError: A write failed, as on a full disk. An existing file at `path` is unchanged.
    """
    writer, size, is_complete = cv2.VideoWriter(), ImageSize(0, 0), False

    def write_frame(frame: Image) -> None:
        nonlocal size
        if not writer.isOpened():
            size = ImageSize.from_image(frame)
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            if not writer.open(str(temporary_path), codec, frame_rate, size.to_opencv()):
                raise InputError(f"cannot write {path} as a video of size {size.width}x{size.height}")
        writer.write(resize_image(frame, size))

    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=path.parent, prefix=".partial-") as temporary_directory:
        temporary_path = Path(temporary_directory, path.name).absolute()
        try:
            yield write_frame
            is_complete = True
        finally:
            if writer.isOpened():
                writer.release()
                if not _is_complete_mp4(temporary_path):  # OpenCV does not report write errors
                    raise OSError(errno.EIO, "cannot write the video: the disk is full or failing", str(path))
                replace_durably(temporary_path, path if is_complete else select_partial_result_path(path))


def _is_complete_mp4(path: Path) -> bool:
    """Return whether the top-level boxes of `path` fill it exactly and include the index, written last."""
    box_types, offset, file_size = set(), 0, path.stat().st_size
    with path.open("rb") as file:
        while offset + _MP4_BOX_HEADER.size <= file_size:
            file.seek(offset)
            box_size, box_type, large_size = _MP4_BOX_HEADER.unpack(file.read(_MP4_BOX_HEADER.size))
            box_types.add(box_type)
            # A size of 0 is the placeholder in a box that was never finished.
            offset += (large_size if box_size == 1 else box_size) or file_size + 1
    return offset == file_size and b"moov" in box_types
