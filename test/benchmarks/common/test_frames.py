"""Tests for the serialized frames that the benchmarks publish."""

import numpy as np
import pytest

from benchmarks.common.frames import Encoding, serialize_frames
from dyolo_ros.messages.deserialization import Header, Time, deserialize_image
from dyolo_ros.messages.image_conversion import convert_message_to_bgr


@pytest.mark.parametrize("encoding", Encoding)
def test_stamped_message_preserves_pixels_and_contains_the_stamp(encoding):
    frame, stamp = np.full((32, 48, 3), (40, 120, 200), np.uint8), Time(1_800_000_000, 999_999_999)
    frames = serialize_frames([frame], encoding)

    message = deserialize_image(frames.get_stamped_message(3, stamp), compressed=frames.is_compressed)

    assert message.header == Header(stamp, "camera")
    np.testing.assert_allclose(convert_message_to_bgr(message), frame, atol=3)
