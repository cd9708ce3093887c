import json
import struct
import subprocess
import zlib
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from dyolo_ros.errors import FrameError
from dyolo_ros.imaging.image import ImageSize
from dyolo_ros.messages.image_conversion import convert_message_to_bgr, decode_image_message

BAYER_PATTERNS = ("rggb", "bggr", "gbrg", "grbg")
CHANNEL_COUNTS = {"bgr": 3, "rgb": 3, "bgra": 4, "rgba": 4, "mono": 1}
CHANNEL_COUNTS |= {f"bayer_{pattern}": 1 for pattern in BAYER_PATTERNS}
BYTES_PER_PIXEL = {
    f"{name}{bit_depth}": channel_count * bit_depth // 8
    for name, channel_count in CHANNEL_COUNTS.items()
    for bit_depth in (8, 16)
}
BYTES_PER_PIXEL |= {"yuv422": 2, "yuv422_yuy2": 2}
ORANGE_BGR = (30, 120, 220)
Y, U, V = 136, 74, 178  # ORANGE_BGR in BT.601 YUV

CV_BRIDGE_SCRIPT = """
import json, sys, types, cv_bridge
results = []
for fields in json.load(sys.stdin):
    message = types.SimpleNamespace(**{**fields, "data": bytes(fields["data"])})
    try:
        results.append(cv_bridge.CvBridge().imgmsg_to_cv2(message, "bgr8").tolist())
    except cv_bridge.CvBridgeError:
        results.append(None)
json.dump(results, sys.stdout)
"""


def make_image_message(encoding, rows, width, *, height=None, padding=0, is_bigendian=False):
    """Return an Image message whose data is `rows`, with `padding` bytes appended to each row."""
    dtype = rows.dtype.newbyteorder(">" if is_bigendian else "<")
    rows = rows.astype(dtype).reshape(len(rows), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    fields = {"height": height or len(rows), "width": width, "step": rows.shape[1], "data": rows.tobytes()}
    return SimpleNamespace(encoding=encoding, is_bigendian=is_bigendian, **fields)


def make_compressed_message(data, format_field="jpeg"):
    return SimpleNamespace(format=format_field, data=data)


def make_bayer_mosaic(pattern, height, width):
    tile = np.array([ORANGE_BGR["bgr".index(colour)] for colour in pattern], np.uint8).reshape(2, 2)
    return np.tile(tile, (height, width))[:height, :width]


def assert_is_orange(frame, height, width):
    assert (frame.shape, frame.dtype) == ((height, width, 3), np.uint8)
    assert np.abs(frame.astype(int) - ORANGE_BGR).max() <= 2


def test_conversion_matches_cv_bridge_for_every_encoding():
    """Run cv_bridge in the system Python, because it cannot be imported with NumPy 2."""
    system_python = ["/usr/bin/python3", "-c"]
    if subprocess.run([*system_python, "import cv_bridge"], capture_output=True).returncode:
        pytest.skip("cv_bridge is not installed in the system Python: apt install python3-cv-bridge")
    rng = np.random.default_rng(0)
    messages = [
        make_image_message(encoding, rng.integers(0, 256, (6, 8 * pixel_size), np.uint8), 8)
        for encoding, pixel_size in BYTES_PER_PIXEL.items()
    ]
    for message in [candidate for candidate in messages if candidate.encoding.endswith("16")]:
        messages.append(SimpleNamespace(**{**vars(message), "is_bigendian": True}))
    request = json.dumps([{**vars(message), "data": list(message.data)} for message in messages])
    process = subprocess.run(
        [*system_python, CV_BRIDGE_SCRIPT], input=request, capture_output=True, text=True, check=True
    )
    unsupported_encodings = set()
    for message, expected in zip(messages, json.loads(process.stdout), strict=True):
        if expected is None:
            unsupported_encodings.add(message.encoding)
        else:
            assert np.abs(convert_message_to_bgr(message) - np.array(expected)).max() <= 1, message.encoding
    assert unsupported_encodings <= {"yuv422_yuy2"}  # missing from the ROS 1 cv_bridge that Debian ships


@pytest.mark.parametrize("padding", [0, 1, 13])
@pytest.mark.parametrize(
    ("bit_depth", "is_bigendian"), [(8, False), (10, False), (12, True), (16, False), (16, True)]
)
@pytest.mark.parametrize("name", [name for name in CHANNEL_COUNTS if name != "mono"])
def test_colour_is_preserved_for_any_bit_depth_byte_order_padding_and_odd_size(
    name, bit_depth, is_bigendian, padding
):
    if name.startswith("bayer"):
        pixels = make_bayer_mosaic(name[-4:], 7, 5)
    else:
        pixel = np.array([(*ORANGE_BGR, 255)["bgra".index(channel)] for channel in name], np.uint8)
        pixels = np.tile(pixel, (7, 5, 1))
    if bit_depth > 8:
        pixels = np.round(pixels * ((2**bit_depth - 1) / 255)).astype(np.uint16)
        if name.endswith("a"):
            pixels[..., 3] = 65535  # opaque alpha is independent of the sensor bit depth
    encoding = f"{name}{pixels.itemsize * 8}"
    message = make_image_message(encoding, pixels, 5, padding=padding, is_bigendian=is_bigendian)
    assert_is_orange(convert_message_to_bgr(message), 7, 5)


@pytest.mark.parametrize("padding", [0, 3])
@pytest.mark.parametrize(("height", "width"), [(4, 6), (5, 7)])
@pytest.mark.parametrize("encoding", ["yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21", "nv24"])
def test_yuv_encodings_convert_to_bgr(encoding, height, width, padding):
    if encoding.startswith("nv"):
        step = width + width % 2 + padding
        chroma_pair = np.array([V, U] if encoding == "nv21" else [U, V], np.uint8)
        chroma_step, chroma_row_count = (
            (2 * step, height) if encoding == "nv24" else (step, (height + 1) // 2)
        )
        chroma = np.tile(np.resize(chroma_pair, chroma_step), chroma_row_count)
        rows = np.append(np.full(height * step, Y, np.uint8), chroma).reshape(-1, step)
        message = make_image_message(encoding, rows, width, height=height)
    else:
        samples = np.array([U, Y, V, Y] if encoding in ("yuv422", "uyvy") else [Y, U, Y, V], np.uint8)
        rows = np.tile(np.resize(samples, 2 * width), (height, 1))
        message = make_image_message(encoding, rows, width, padding=padding)
    assert_is_orange(convert_message_to_bgr(message), height, width)


def test_nv12_step_may_include_both_planes():
    message = make_image_message("nv12", np.array([[Y] * 6] * 4 + [[U, V] * 3] * 2, np.uint8), 6, height=4)
    message.step = 9
    assert_is_orange(convert_message_to_bgr(message), 4, 6)


@pytest.mark.parametrize("encoding", ["bgr8", "8UC3"])
def test_bgr_image_shares_memory_with_the_message(encoding):
    message = make_image_message(encoding, np.full((3, 4, 3), ORANGE_BGR, np.uint8), 4, padding=5)
    assert_is_orange(convert_message_to_bgr(message), 3, 4)
    assert np.shares_memory(convert_message_to_bgr(message), np.frombuffer(message.data, np.uint8))


@pytest.mark.parametrize(
    "format_field",
    ["", "jpeg", "mono8; jpeg compressed ", "bgra16; png", "bayer_rggb8; jpeg compressed bgr8"],
)
@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_compressed_data_takes_precedence_over_the_format_field(suffix, format_field):
    data = cv2.imencode(suffix, np.full((9, 11, 3), ORANGE_BGR, np.uint8))[1]
    assert_is_orange(convert_message_to_bgr(make_compressed_message(data, format_field)), 9, 11)


@pytest.mark.parametrize(
    ("format_field", "is_rgb"),
    [
        ("rgb8; jpeg compressed rgb8", True),
        ("bgr8; jpeg compressed rgb8", True),
        ("rgb8; tiff compressed ", True),
        ("rgb8; jpeg compressed bgr8", False),
        ("rgba16; png compressed bgr16", False),
    ],
)
def test_format_field_gives_the_channel_order(format_field, is_rgb):
    pixels = np.full((64, 64, 3), ORANGE_BGR[::-1] if is_rgb else ORANGE_BGR, np.uint8)
    message = make_compressed_message(cv2.imencode(".jpg", pixels)[1], format_field)
    decoded_image = decode_image_message(message, ImageSize(32, 32))
    assert_is_orange(decoded_image.image, 32, 32)
    assert_is_orange(decoded_image.decode_full_resolution(), 64, 64)


def test_bayer_image_that_the_publisher_converted_to_grey_is_not_demosaiced():
    grey = make_bayer_mosaic("rggb", 8, 8)
    message = make_compressed_message(cv2.imencode(".png", grey)[1], "bayer_rggb8; jpeg compressed mono8")
    assert np.array_equal(convert_message_to_bgr(message), np.dstack([grey] * 3))


@pytest.mark.parametrize("format_field", ["vp9", "16UC1; compressedDepth png"])
def test_unsupported_codec_is_named(format_field):
    with pytest.raises(FrameError, match=r"unsupported format '(vp9|compresseddepth)'"):
        convert_message_to_bgr(make_compressed_message(np.zeros(9, np.uint8), format_field))


@pytest.mark.parametrize("pattern", BAYER_PATTERNS)
def test_compressed_bayer_image_is_demosaiced(pattern):
    data = cv2.imencode(".png", make_bayer_mosaic(pattern, 8, 8))[1]
    message = make_compressed_message(data, f"bayer_{pattern}8; png compressed ")
    assert_is_orange(convert_message_to_bgr(message), 8, 8)


def make_oversized_png():
    png = bytearray(cv2.imencode(".png", np.zeros((1, 1), np.uint8))[1])
    png[16:24] = struct.pack(">II", 9000, 9000)
    png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
    return png


@pytest.mark.parametrize(
    ("field_overrides", "expected_error"),
    [
        ({"encoding": "32FC1"}, "unsupported encoding '32FC1'"),
        ({"encoding": ""}, "unsupported encoding"),
        ({"width": 0}, "empty"),
        ({"width": 2**32 - 1, "height": 2**32 - 1}, "above the limit"),
        ({"step": 11}, "expected step >= 12, got 11"),
        ({"data": bytes(47)}, "expected at least 48 bytes of data, got 47"),
        ({"encoding": "nv21", "step": 4, "data": bytes(20)}, "expected at least 24 bytes"),
    ],
)
def test_malformed_image_raises_frame_error_with_the_cause(field_overrides, expected_error):
    message = make_image_message("bgr8", np.zeros((4, 4, 3), np.uint8), 4)
    with pytest.raises(FrameError, match=expected_error):
        convert_message_to_bgr(SimpleNamespace(**{**vars(message), **field_overrides}))


@pytest.mark.parametrize(
    ("data", "expected_error"),
    [(b"", "0 bytes"), (b"text", "not an image"), (make_oversized_png(), "above the limit")],
)
def test_malformed_compressed_image_raises_frame_error_with_the_cause(data, expected_error):
    with pytest.raises(FrameError, match=expected_error):
        convert_message_to_bgr(make_compressed_message(data))


def test_random_fields_give_an_image_of_the_declared_size_or_a_frame_error():
    rng, converted_count = np.random.default_rng(1), 0
    for encoding in [*BYTES_PER_PIXEL, "nv12", "nv24"] * 150:
        height, width, step, data_length = rng.integers(0, (5, 5, 30, 120)).tolist()
        fields = {"height": height, "width": width, "step": step, "data": rng.bytes(data_length)}
        message = SimpleNamespace(encoding=encoding, is_bigendian=data_length % 2, **fields)
        try:
            frame = convert_message_to_bgr(message)
        except FrameError:
            continue
        converted_count += 1
        assert (frame.shape, frame.dtype) == ((height, width, 3), np.uint8)
    assert converted_count > 500
