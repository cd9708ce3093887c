"""Defects of real cameras and drivers, applied to a photograph, as the fields of image messages."""

import cv2
import numpy as np

WIDTH, HEIGHT = 1280, 720


def get_raw_fields(pixels, encoding="bgr8", **overrides):
    """Return the fields of an Image message with `pixels`, except its header."""
    height, width = pixels.shape[:2]
    fields = {"height": height, "width": width, "step": pixels[0].nbytes, "encoding": encoding}
    return {**fields, "is_bigendian": 0, "data": pixels.tobytes(), **overrides}


def add_sensor_noise(levels, seed=0):
    noise = np.random.default_rng(seed).integers(-3, 4, np.shape(levels), np.int16)
    return np.clip(levels + noise, 0, 255).astype(np.uint8)


def cover_left_third(image):
    return np.hstack([add_sensor_noise(np.full_like(image[:, : WIDTH // 3], 25)), image[:, WIDTH // 3 :]])


def convert_to_yuyv(image):
    """Return packed YUYV pixels. OpenCV 4.5 lacks this conversion."""
    yuv = cv2.cvtColor(image, cv2.COLOR_BGR2YUV)
    return np.dstack([yuv[..., 0], yuv[:, ::2, 1:].reshape(image.shape[:2])])


def _swap_bytes(image):
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.uint16)
    low_bits = 16 * np.random.default_rng(0).integers(0, 16, grey.shape, np.uint16)
    return get_raw_fields(((grey << 8) + low_bits).byteswap(), "mono16")


def _store_jpeg_as_yuv(image):
    data = cv2.imencode(".jpg", image)[1].tobytes().ljust(2 * WIDTH * HEIGHT, b"\0")
    return get_raw_fields(image[..., :2], "yuv422", data=data)


def _erase_lower_rows(image):
    return get_raw_fields(np.vstack([image[:324], np.zeros_like(image[324:])]))


def _shear_rows(image):
    padded_data = np.pad(image, ((0, 0), (0, 256), (0, 0))).tobytes()
    return get_raw_fields(image, data=padded_data[: image.nbytes])


def _draw_clock_on_black(image):
    text = "2026-01-01 10:00:00"
    return get_raw_fields(cv2.putText(np.zeros_like(image), text, (30, 50), 0, 1.2, (255, 255, 255), 2))


def _make_cover(compute_levels):
    def get_fields(_):
        y, x = np.indices((HEIGHT, WIDTH))
        return get_raw_fields(add_sensor_noise(compute_levels(x - WIDTH // 2, y - HEIGHT // 2)), "mono8")

    return get_fields


# By name: a function from a WIDTH x HEIGHT photograph to message fields, and a part of the expected error.
RAW_FAULTS = {
    "surplus bytes": (
        lambda image: get_raw_fields(image, width=640, height=480, step=1920),
        "expected 921,600 bytes",
    ),
    "wrong step": (_shear_rows, "rows are misaligned"),
    "noise": (
        lambda image: get_raw_fields(np.random.default_rng(0).integers(0, 256, image.shape, np.uint8)),
        "only noise",
    ),
    "wrong byte order": (_swap_bytes, "is_bigendian"),
    "MJPEG as yuv422": (_store_jpeg_as_yuv, "pixel format"),
    "YUYV as UYVY": (
        lambda image: get_raw_fields(convert_to_yuyv(image), "yuv422"),
        "pixel format",
    ),
    "unfilled rows": (_erase_lower_rows, "rows were not filled"),
    "cover lit from one side": (_make_cover(lambda x, _: 25 + 10 * x / WIDTH), "covered"),
    "covered fisheye": (_make_cover(lambda x, y: 110 * (x**2 + y**2 < 420**2)), "covered"),
    "saturated between bars": (_make_cover(lambda x, _: 300 * (abs(x) < 480)), "covered"),
    "black with a clock": (_draw_clock_on_black, "covered"),
}


def make_jpeg_with_lost_data(image):
    """Return a JPEG of `image` that lost 80% of its data, but has its end marker."""
    data = cv2.imencode(".jpg", image)[1].tobytes()
    return data[: len(data) // 5] + data[-2:]
