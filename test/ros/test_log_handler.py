import logging
import time
from functools import partial
from types import SimpleNamespace

import pytest

from dyolo_ros.errors import FrameError
from dyolo_ros.ros.log_handler import RosLogHandler


@pytest.fixture
def log_lines():
    return []


@pytest.fixture
def logger(log_lines):
    def append_line(level_name, message):
        log_lines.append(f"{level_name}: {message}")

    ros_logger = SimpleNamespace(
        **{level_name: partial(append_line, level_name) for level_name in ("info", "warning", "error")}
    )
    logger = logging.Logger("test")
    logger.addHandler(RosLogHandler(ros_logger))
    return logger


def test_flood_of_distinct_warnings_hides_no_other_camera_level_or_format_string(logger, log_lines):
    for byte_count in range(500):
        logger.warning("%s: frame skipped: %s", "/front", f"{byte_count} bytes")
    assert len(log_lines) == 20
    logger.warning("%s: frame skipped: %s", "/rear", "0 bytes")
    logger.error("%s: frame skipped: %s", "/front", "device lost")
    logger.warning("%s: %s", "/front", "no frames")
    assert log_lines[20:] == [
        "warning: /rear: frame skipped: 0 bytes",
        "error: /front: frame skipped: device lost",
        "warning: /front: no frames",
    ]


def test_suppressed_messages_are_counted_when_the_window_expires(logger, log_lines):
    for _ in range(4):
        logger.error("device lost")
    logger.info("logged once")
    logger.handlers[0].close_expired_windows(time.time() + 60)
    logger.error("device lost")
    assert log_lines == [
        "error: device lost",
        "info: logged once",
        "error: Suppressed 3 earlier message(s) like: device lost",
        "error: device lost",
    ]


@pytest.mark.parametrize(("error", "has_traceback"), [(KeyError(3), True), (FrameError("blank"), False)])
def test_only_an_unexpected_exception_has_a_traceback(logger, log_lines, error, has_traceback):
    try:
        raise error
    except Exception:
        logger.exception("failed")
    assert ("Traceback" in log_lines[0]) == has_traceback
