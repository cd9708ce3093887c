import random
import sys

import av
import numpy as np
import pytest
from support.video import encode_packets

from dyolo_ros.errors import FrameError, MissingKeyframeError
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.imaging.video.bitstream import VideoCodec
from dyolo_ros.imaging.video.decoder import VideoDecoder, convert_video_frame

CODECS = ["h264", "h265"]


def decode_packets(codec, packets):
    """Return the outcomes by frame index, after checking that each packet has exactly one."""
    decoder = VideoDecoder(VideoCodec[codec.upper()])
    outcomes = [
        pair for index, packet in packets for pair in decoder.decode_packet(packet, index / 10, index)
    ]
    outcomes += decoder.flush_frames()
    assert sorted(index for index, _ in outcomes) == sorted(index for index, _ in packets if index >= 0)
    return dict(outcomes)


def get_pixels(outcomes):
    frames = {index: frame for index, frame in outcomes.items() if not isinstance(frame, FrameError)}
    return {index: frame.to_ndarray().tobytes() for index, frame in frames.items()}


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize("keyframe_interval", [6, 17])  # at 17, H.264's frame_num wraps before a keyframe
def test_after_any_burst_of_loss_there_is_no_frame_until_the_next_keyframe(codec, keyframe_interval):
    packets = encode_packets(codec, 4 * keyframe_interval, keyframe_interval)
    expected = get_pixels(decode_packets(codec, packets))
    assert list(expected) == list(range(len(packets)))
    for first_lost in (keyframe_interval + 1, 2 * keyframe_interval - 1, 2 * keyframe_interval):
        for lost_count in (1, 2, keyframe_interval - 1, keyframe_interval):
            end_index = first_lost + lost_count
            next_keyframe = end_index + -end_index % keyframe_interval
            actual = get_pixels(decode_packets(codec, packets[:first_lost] + packets[end_index:]))
            assert actual == {
                index: pixels for index, pixels in expected.items() if not first_lost <= index < next_keyframe
            }


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("h264", {"b_frame_count": 2}),
        ("h265", {"b_frame_count": 2}),
        ("h264", {"parameters": "intra-refresh=1:ref=1"}),
        ("h264", {"parameters": "slices=3:cabac=0:8x8dct=0:weightp=0"}),
    ],
)
def test_every_frame_that_is_returned_after_a_loss_is_exact(codec, options):
    packets = encode_packets(codec, 40, 8, **options)
    expected = get_pixels(decode_packets(codec, packets))
    assert list(expected) == list(range(40))
    for lost_index in range(6, 18):
        actual = get_pixels(decode_packets(codec, packets[:lost_index] + packets[lost_index + 1 :]))
        assert [index for index in actual if actual[index] != expected[index]] == []
        assert 39 in actual


@pytest.mark.parametrize("codec", CODECS)
def test_stream_that_starts_between_keyframes_waits_for_one(codec):
    outcomes = decode_packets(codec, encode_packets(codec, 24, 6)[4:8])
    assert [isinstance(outcome, MissingKeyframeError) for outcome in outcomes.values()] == [1, 1, 0, 0]


def test_frame_that_the_camera_skipped_before_encoding_is_no_loss():
    packets = [(index + (index > 8) * 2, packet) for index, packet in encode_packets("h264", 24, 6)]
    assert len(get_pixels(decode_packets("h264", packets))) == 24


def test_parameter_sets_may_come_once_or_with_every_frame():
    packets = encode_packets("h264", 24, 6)
    idr_start = b"\0\0\1\x65"
    parameter_sets = packets[0][1].partition(idr_start)[0]
    slices = [(index, packet[max(0, packet.find(idr_start)) :]) for index, packet in packets]
    actual = get_pixels(decode_packets("h264", [(-1, parameter_sets), *slices[:3], *slices[4:]]))
    assert list(actual) == [0, 1, 2, *range(6, 24)]
    packets_with_parameter_sets = [(index, parameter_sets + packet) for index, packet in slices]
    assert (
        get_pixels(decode_packets("h264", packets_with_parameter_sets[:3] + packets_with_parameter_sets[4:]))
        == actual
    )


@pytest.mark.parametrize("codec", CODECS)
def test_mutated_packet_gives_a_frame_or_an_error_and_the_next_keyframe_recovers(codec):
    packets, generator = encode_packets(codec, 24, 6)[:8], random.Random(0)
    expected = get_pixels(decode_packets(codec, packets))
    for _ in range(150):
        decoder, mutated_index, outcomes = VideoDecoder(VideoCodec[codec.upper()]), generator.randrange(3), []
        for index, packet in packets:
            if index == mutated_index:
                packet = bytearray(packet[: generator.choice([None, generator.randint(1, len(packet))])])
                packet[generator.randrange(min(len(packet), 40))] = generator.randrange(256)
            outcomes += decoder.decode_packet(bytes(packet), index / 10, index)
        assert get_pixels(dict(outcomes + decoder.flush_frames()))[7] == expected[7]


def test_stream_without_frames_is_an_error():
    decoder, access_unit_delimiter = VideoDecoder(VideoCodec.H264), b"\0\0\1\x09\xf0"
    outcomes = [decoder.decode_packet(access_unit_delimiter, 0, index) for index in range(10)]
    assert outcomes[0] == [] and "contain no frames" in str(outcomes[-1][0][1])


def test_length_prefixed_packet_is_rejected_with_the_expected_format():
    assert "Annex B" in str(decode_packets("h264", [(0, b"\0\0\0\5\x65abcd")])[0])


def test_error_without_pyav_names_the_codec_and_the_fix(monkeypatch):
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(FrameError, match=r"H\.265 video requires .* `pip install av`"):
        VideoDecoder(VideoCodec.H265)


@pytest.mark.parametrize("colour_range", ["MPEG", "JPEG"])
def test_frame_is_converted_at_the_network_size(colour_range):
    frame = av.VideoFrame.from_ndarray(np.full((360, 640, 3), (20, 120, 240), np.uint8), "bgr24")
    frame = frame.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range=colour_range)
    decoded_image = convert_video_frame(frame, ImageSize(height=96, width=160))
    assert (decoded_image.image.shape[:2], decoded_image.source_size) == ((90, 160), (360, 640))
    for image in (decoded_image.image, decoded_image.decode_full_resolution()):
        assert np.abs(image.astype(int) - (20, 120, 240)).max() <= 4
