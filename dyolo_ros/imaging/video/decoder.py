"""A video decoder that returns no frame whose reference frames were lost. It needs the `video` extra."""

import itertools
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

from dyolo_ros.errors import FrameError, MissingKeyframeError
from dyolo_ros.imaging.image import MAX_PIXELS, Image, ImageSize
from dyolo_ros.imaging.image_decoder import DecodedImage
from dyolo_ros.imaging.letterbox import TargetSize, compute_fitted_size
from dyolo_ros.imaging.video.bitstream import PacketInfo, PacketParser, VideoCodec
from dyolo_ros.imaging.video.stamp_gaps import StampGapDetector

if TYPE_CHECKING:
    import av

_MAX_PACKETS_WITHOUT_SLICE = 8  # in succession

TagT = TypeVar("TagT")
Outcomes = list[tuple[TagT, "av.VideoFrame | FrameError"]]


class VideoDecoder(Generic[TagT]):
    """Decodes one camera's packets in order, on one thread at a time.

    Each packet with a frame gets one outcome: the frame, or a `FrameError`. With B-frames, outcomes are
    delayed, and come in display order.

    Raises:
        FrameError: PyAV is not installed.
    """

    def __init__(self, codec: VideoCodec) -> None:
        try:
            import av
        except ImportError as error:
            raise FrameError(f"{codec} video requires the `video` extra: run `pip install av`") from error
        self.codec, self._av = codec, av
        self._context: Any = av.CodecContext.create(codec.value, "r")
        self._context.thread_count = 1  # frame threads add latency, and slice threads hide missing slices
        self._context.options = {"err_detect": "explode", "max_pixels": str(MAX_PIXELS)}
        self._parser, self._gap_detector = PacketParser(codec), StampGapDetector()
        self._packet_indices = itertools.count()
        self._pending_tags: dict[int, TagT] = {}  # by packet index, for the frames inside FFmpeg
        self._needs_keyframe, self._packets_without_slice = True, 0
        self._error: FrameError = MissingKeyframeError(f"waiting for the first {codec} keyframe")

    def decode_packet(self, packet: bytes | memoryview, stamp: float, tag: TagT) -> Outcomes[TagT]:
        """Decode `packet`, one frame captured at `stamp` seconds. Its outcome is paired with `tag`."""
        try:
            packet_info = self._parser.parse_packet(packet)
        except FrameError as error:
            return [*self._wait_for_keyframe(str(error)), (tag, self._error)]
        self._packets_without_slice = 0 if packet_info.has_slice else self._packets_without_slice + 1
        if self._packets_without_slice > _MAX_PACKETS_WITHOUT_SLICE:
            return [(tag, FrameError(f"the {self.codec} packets contain no frames"))]
        if not packet_info.has_slice:
            return self._receive_frames(self._av.Packet(bytes(packet))) or []  # stores parameter sets
        outcomes: Outcomes[TagT] = []
        if self._follows_loss(packet_info, stamp) and not self._needs_keyframe:
            outcomes = self._wait_for_keyframe(f"an {self.codec} packet was lost")
        if self._needs_keyframe and not (packet_info.is_keyframe or packet_info.is_recovery_point):
            return [*outcomes, (tag, self._error)]
        self._needs_keyframe = False
        return outcomes + self._send_packet(packet, tag)

    def flush_frames(self) -> Outcomes[TagT]:
        """Return the outcomes that are still delayed at the end of the stream."""
        outcomes = self._receive_frames(None) or []
        return outcomes + self._reset_context()

    def _follows_loss(self, packet_info: PacketInfo, stamp: float) -> bool:
        has_stamp_gap = self._gap_detector.detect_gap(stamp, is_keyframe=packet_info.is_keyframe)
        are_stamps_ordered = not self._context.has_b_frames
        return not packet_info.is_keyframe and (
            packet_info.follows_gap or (has_stamp_gap and are_stamps_ordered)
        )

    def _send_packet(self, data: bytes | memoryview, tag: TagT) -> Outcomes[TagT]:
        packet = self._av.Packet(bytes(data))
        packet.pts = next(self._packet_indices)
        self._pending_tags[packet.pts] = tag
        outcomes = self._receive_frames(packet)
        if outcomes is None:
            self._set_error(f"an {self.codec} packet is corrupt, or an earlier one was lost")
            return self._reset_context()
        # FFmpeg withholds frames until an intra refresh is complete, and those that precede a keyframe.
        while len(self._pending_tags) > self._context.reorder_depth:
            outcomes.append((self._pending_tags.pop(min(self._pending_tags)), self._error))
        return outcomes

    def _receive_frames(self, packet: "av.Packet | None") -> Outcomes[TagT] | None:
        """Pass `packet`, or the end of the stream, to FFmpeg. Return None if that reports corruption."""
        try:
            frames = self._context.decode(packet)
        except self._av.FFmpegError:
            return None
        if any(frame.is_corrupt for frame in frames):
            return None
        tags = self._pending_tags
        return [(tags.pop(frame.pts), frame) for frame in frames if frame.pts in tags]

    def _wait_for_keyframe(self, cause: str) -> Outcomes[TagT]:
        """Skip packets until a keyframe, and return the delayed outcomes from before the loss."""
        self._set_error(cause)
        return self.flush_frames()

    def _set_error(self, cause: str) -> None:
        self._error = FrameError(f"{cause}; there is no result until the next keyframe")
        self._gap_detector.discard_keyframe_count()

    def _reset_context(self) -> Outcomes[TagT]:
        """Discard FFmpeg's reference frames, and fail the pending frames. Parameter sets are kept."""
        self._context.flush_buffers()
        self._needs_keyframe = True
        tags, self._pending_tags = self._pending_tags, {}
        return [(tag, self._error) for tag in tags.values()]


def convert_video_frame(frame: "av.VideoFrame", target_size: TargetSize | None) -> DecodedImage:
    """Convert `frame` to BGR, downscaled to fit the network input `target_size` unless that is None."""
    source_size = ImageSize(frame.height, frame.width)
    size = min(source_size, compute_fitted_size(source_size, target_size or source_size))
    return DecodedImage(
        _convert_to_bgr(frame, size), source_size, partial(_convert_to_bgr, frame, source_size)
    )


def _convert_to_bgr(frame: "av.VideoFrame", size: ImageSize) -> Image:
    from av.video.reformatter import VideoReformatter

    # `frame.reformat` shares one converter, which the debug thread could use at the same time.
    # FAST_BILINEAR would shift the image to the left by most of a pixel.
    converted_frame = VideoReformatter().reformat(
        frame, size.width, size.height, "bgr24", interpolation="AREA", threads=1
    )
    return np.asarray(converted_frame.to_ndarray(), np.uint8)
