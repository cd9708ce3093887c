from unittest.mock import Mock

from dyolo_ros.ros.diagnostics import camera_health


def test_timeout_is_diagnosed_once_a_second(monkeypatch):
    clock = Mock(monotonic=Mock(return_value=0.0))
    monkeypatch.setattr(camera_health, "time", clock)
    health, diagnose_timeout = camera_health.CameraHealth(), Mock(side_effect=["first", "second"])
    messages = []
    for tick_index in range(16):
        clock.monotonic.return_value = 10 + tick_index / 8
        messages.append(health.get_status(1.0, diagnose_timeout, str).message)
    assert messages == ["no frames: first"] * 8 + ["no frames: second"] * 8
