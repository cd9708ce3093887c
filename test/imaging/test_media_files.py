import cv2
import pytest
from support.detectors import make_scene

from dyolo_ros.errors import InputError
from dyolo_ros.imaging.media_files import VideoReader, open_video_writer
from dyolo_ros.prefetch import prefetch_items


def test_interrupted_video_writer_keeps_written_frames(tmp_path):
    with pytest.raises(KeyboardInterrupt), open_video_writer(tmp_path / "a.mp4", 10) as write_frame:
        write_frame(make_scene())
        write_frame(make_scene(640, 480))
        raise KeyboardInterrupt
    video = VideoReader(tmp_path / "a.mp4")
    assert (video.frame_rate, [frame.shape for frame in video]) == (10, [(192, 320, 3)] * 2)
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]


def test_truncated_video_yields_its_frames_and_then_raises_input_error(tmp_path):
    path = tmp_path / "a.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 10, (320, 192))
    for _ in range(40):
        writer.write(make_scene())
    writer.release()
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames = []
    with pytest.raises(InputError, match=r"truncated after \d+ of 40"):
        frames.extend(prefetch_items(VideoReader(path)))
    assert 15 <= len(frames) <= 21
