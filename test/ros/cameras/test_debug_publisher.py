from types import SimpleNamespace

from sensor_msgs.msg import Image
from support.detectors import make_scene

from dyolo_ros.imaging.image_decoder import DecodedImage
from dyolo_ros.messages.topics import build_camera_topics
from dyolo_ros.ros.cameras.debug_publisher import DebugPublisher
from dyolo_ros.ros.parameters.schema import Settings


def test_only_debug_topics_with_a_subscriber_are_rendered(client):
    jobs, dehazer_inputs = [], []

    def record_dehazer_input(image):
        dehazer_inputs.append(image)
        return image

    def submit_frame():
        debug_publisher.submit_frame(Image().header, DecodedImage.from_frame(make_scene()), None)

    worker = SimpleNamespace(submit_job=lambda _, job: jobs.append(job))
    (topics,) = build_camera_topics(["/subscribed/image"])
    debug_publisher = DebugPublisher(client.node, topics, Settings(), worker, record_dehazer_input)
    submit_frame()
    assert jobs == []
    client.collect_messages(Image, topics.dehazed)
    client.wait_until(lambda: jobs, submit_frame)
    debug_publisher.publish_frame(jobs[0])  # an overlay or markers would raise, as detections is None
    assert [image.shape for image in dehazer_inputs] == [make_scene().shape]
