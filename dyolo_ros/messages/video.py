"""Decoding of the video packets in a camera's CompressedImage or CompressedVideo messages."""

from copy import copy
from typing import TYPE_CHECKING, NamedTuple

from dyolo_ros.errors import FrameError
from dyolo_ros.imaging.video.decoder import VideoDecoder
from dyolo_ros.messages.compressed_formats import find_video_codec
from dyolo_ros.messages.deserialization import CompressedImage, Header, RawImage
from dyolo_ros.messages.serialization import get_stamp_seconds

if TYPE_CHECKING:
    import av


class VideoFrame(NamedTuple):
    """A decoded video packet, or its error. `decode_image_message` converts it."""

    header: Header
    outcome: "av.VideoFrame | FrameError"

    def get_frame(self) -> "av.VideoFrame":
        if isinstance(self.outcome, FrameError):
            raise copy(self.outcome)  # many frames share the error, and its traceback would grow
        return self.outcome


ImageMessage = RawImage | CompressedImage | VideoFrame


def is_video_packet(message: ImageMessage) -> bool:
    return isinstance(message, CompressedImage) and find_video_codec(message.format) is not None


class VideoMessageDecoder:
    """Decodes the video packets among one camera's messages. Pass it every packet, in order."""

    def __init__(self) -> None:
        self._decoder: VideoDecoder[Header] | None = None

    def decode_message(self, message: ImageMessage) -> list[ImageMessage]:
        """Return the frames that `message` completes. A message that is no video packet is its own frame."""
        if not (isinstance(message, CompressedImage) and (codec := find_video_codec(message.format))):
            return [message]
        frames: list[ImageMessage] = []
        if self._decoder is None or self._decoder.codec is not codec:
            frames = self.flush_frames()
            try:
                self._decoder = VideoDecoder(codec)
            except FrameError as error:
                return [VideoFrame(message.header, error)]
        outcomes = self._decoder.decode_packet(
            message.data, get_stamp_seconds(message.header), message.header
        )
        return frames + [VideoFrame(*outcome) for outcome in outcomes]

    def flush_frames(self) -> list[ImageMessage]:
        """Return the frames that are still delayed at the end of the stream."""
        return [VideoFrame(*outcome) for outcome in self._decoder.flush_frames()] if self._decoder else []
