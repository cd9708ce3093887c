"""Parsing of the H.264 and H.265 header fields (Annex B format) that detect packet loss."""

import re
from dataclasses import dataclass
from enum import Enum

from dyolo_ros.errors import FrameError

_START_CODE = re.compile(rb"\0\0\x01")
_LEADING_START_CODE = re.compile(rb"\0{2,}\x01")
_MAX_HEADER_BYTES = 512  # an SPS with every scaling list is shorter
_MAX_NAL_UNITS_BEFORE_SLICE = 256

_H264_IDR_SLICE, _H264_SPS = 5, 7
_H264_SLICES = range(1, 6)
_H264_PROFILES_WITHOUT_CHROMA_FORMAT = (66, 77, 88)
_H265_SLICES, _H265_RANDOM_ACCESS_SLICES = range(32), range(16, 24)


class VideoCodec(Enum):
    """A video codec. The value is the name of FFmpeg's decoder."""

    H264 = "h264"
    H265 = "hevc"

    def __str__(self) -> str:
        return f"H.{self.name[1:]}"


@dataclass(frozen=True)
class PacketInfo:
    has_slice: bool  # False if the packet has only parameter sets or metadata
    is_keyframe: bool = False
    is_recovery_point: bool = False  # of H.264 with intra refresh, which has an SPS in place of a keyframe
    follows_gap: bool = False  # whether a reference frame is missing between the previous packet and this one


class PacketParser:
    """Parses the packets of one stream in order.

    FFmpeg reports a missing H.265 reference frame, but silently replaces a missing H.264 one. So for H.264
    this follows `frame_num`, which increases by 1 after each reference frame.
    """

    def __init__(self, codec: VideoCodec) -> None:
        self.codec = codec
        self._frame_num_bit_count = self._colour_plane_bit_count = 0
        self._expected_frame_num: int | None = None

    def parse_packet(self, packet: bytes | memoryview) -> PacketInfo:
        """Parse `packet` up to its first slice. Raise `FrameError` if it is malformed."""
        if not _LEADING_START_CODE.match(packet):
            raise FrameError(f"not an {self.codec} packet: expected an Annex B start code, 00 00 01")
        has_sps = False
        for _, match in zip(range(_MAX_NAL_UNITS_BEFORE_SLICE), _START_CODE.finditer(packet), strict=False):
            reader = _BitReader(bytes(packet[match.end() : match.end() + _MAX_HEADER_BYTES]))
            reader.read_bits(1)  # forbidden_zero_bit
            if self.codec is VideoCodec.H265:
                if (unit_type := reader.read_bits(6)) in _H265_SLICES:
                    return PacketInfo(True, is_keyframe=unit_type in _H265_RANDOM_ACCESS_SLICES)
                continue
            is_reference, unit_type = reader.read_bits(2) > 0, reader.read_bits(5)
            if unit_type == _H264_SPS:
                self._parse_h264_sps(reader)
                has_sps = True
            elif unit_type in _H264_SLICES:
                follows_gap = self._advance_frame_num(reader, is_reference)
                return PacketInfo(True, unit_type == _H264_IDR_SLICE, has_sps, follows_gap)
        return PacketInfo(has_slice=False)

    def _parse_h264_sps(self, reader: "_BitReader") -> None:
        """Read a sequence parameter set up to log2_max_frame_num_minus4 (H.264, section 7.3.2.1.1)."""
        profile = reader.read_bits(8)
        reader.read_bits(16)  # constraint flags and level_idc
        reader.skip_exp_golomb(1)  # seq_parameter_set_id
        self._colour_plane_bit_count = 0
        if profile not in _H264_PROFILES_WITHOUT_CHROMA_FORMAT:
            is_yuv444 = reader.read_exp_golomb() == 3
            self._colour_plane_bit_count = 2 * reader.read_bits(1) if is_yuv444 else 0
            reader.skip_exp_golomb(2)  # the bit depths
            reader.read_bits(1)  # qpprime_y_zero_transform_bypass_flag
            for list_index in range((12 if is_yuv444 else 8) if reader.read_bits(1) else 0):
                if reader.read_bits(1):
                    _skip_scaling_list(reader, 16 if list_index < 6 else 64)
        self._frame_num_bit_count = min(reader.read_exp_golomb() + 4, 16)

    def _advance_frame_num(self, reader: "_BitReader", is_reference: bool) -> bool:
        """Read a slice header (H.264, section 7.3.3), and return whether its `frame_num` is unexpected."""
        reader.skip_exp_golomb(3)  # first_mb_in_slice, slice_type and pic_parameter_set_id
        reader.read_bits(self._colour_plane_bit_count)
        frame_num = reader.read_bits(self._frame_num_bit_count)
        is_unexpected = frame_num != self._expected_frame_num
        self._expected_frame_num = (frame_num + is_reference) % (1 << self._frame_num_bit_count)
        return is_unexpected


class _BitReader:
    """Reads the start of a NAL unit, most significant bit first."""

    def __init__(self, nal_unit: bytes) -> None:
        payload = nal_unit.replace(b"\0\0\3", b"\0\0")  # remove the emulation prevention bytes
        self._bits, self._remaining_bit_count = int.from_bytes(payload, "big"), 8 * len(payload)

    def read_bits(self, bit_count: int) -> int:
        if bit_count > self._remaining_bit_count:
            raise FrameError("the video packet is truncated or corrupt")
        self._remaining_bit_count -= bit_count
        value, self._bits = divmod(self._bits, 1 << self._remaining_bit_count)
        return value

    def read_exp_golomb(self) -> int:
        leading_zero_count = self._remaining_bit_count - self._bits.bit_length()
        return self.read_bits(2 * leading_zero_count + 1) - 1

    def skip_exp_golomb(self, code_count: int) -> None:
        for _ in range(code_count):
            self.read_exp_golomb()


def _skip_scaling_list(reader: _BitReader, max_length: int) -> None:
    """Skip a list of signed differences, which ends early when their running sum is 0 modulo 256."""
    scale = 8
    for _ in range(max_length):
        code = reader.read_exp_golomb()
        scale += (code + 1) // 2 if code % 2 else -code // 2
        if scale % 256 == 0:
            return
