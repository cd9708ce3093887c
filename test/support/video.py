"""H.264 and H.265 packets of a moving red rectangle."""

from functools import cache

import av
from support.detectors import make_scene

_ENCODER_NAMES = {"h264": "libx264", "h265": "libx265"}


def get_moving_box(index):
    """Return the xyxy box in frame `index`. Its edges are aligned to the downscaled chroma samples."""
    return 40 + 4 * (index % 40), 60, 120 + 4 * (index % 40), 140


@cache
def encode_packets(codec, frame_count, keyframe_interval, *, b_frame_count=0, parameters=""):
    """Return (frame index, packet) pairs in decoding order. `parameters` are more of the encoder's."""
    encoder = av.CodecContext.create(_ENCODER_NAMES[codec], "w")
    encoder.width, encoder.height, encoder.pix_fmt, encoder.framerate = 320, 192, "yuv420p", 10
    parameters = f"keyint={keyframe_interval}:scenecut=0:bframes={b_frame_count}:b-adapt=0:{parameters}"
    if codec == "h265":
        parameters = f"log-level=none:pools=none:{parameters}"
    encoder.options = {f"x{codec[1:]}-params": parameters.rstrip(":"), "preset": "veryfast"}
    packets = []
    for index in range(frame_count):
        frame = av.VideoFrame.from_ndarray(make_scene(box=get_moving_box(index)), "bgr24")
        frame.pts = index
        packets += encoder.encode(frame)
    return [(packet.pts, bytes(packet)) for packet in packets + encoder.encode(None)]
