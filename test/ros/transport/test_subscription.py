import pytest
import rclpy.subscription
from std_msgs.msg import Int32
from support.ros_graph import BEST_EFFORT, RELIABLE

from dyolo_ros.ros.transport import middleware
from dyolo_ros.ros.transport.subscription import MatchedSubscription


@pytest.mark.skipif(
    "publisher_gid" not in getattr(getattr(rclpy.subscription, "MessageInfo", None), "__annotations__", ()),
    reason="this rclpy does not identify a message's publisher",
)
def test_lyrical_counts_sequence_gaps_per_publisher(client, monkeypatch):
    monkeypatch.setenv("ROS_DISTRO", "lyrical")
    monkeypatch.setattr(middleware, "get_middleware_name", lambda: "rmw_fastrtps_cpp")
    publishers = [client.node.create_publisher(Int32, "/gaps", RELIABLE) for _ in range(2)]
    for _ in range(10):  # before the subscription exists, so not lost
        publishers[0].publish(Int32())
    client.wait_until(lambda: client.node.count_publishers("/gaps") == 2)
    messages = []
    subscription = MatchedSubscription(client.node, Int32, "/gaps", messages.append)
    client.wait_until(lambda: all(publisher.get_subscription_count() for publisher in publishers))
    for burst_length in (1, 4):  # the subscription's history holds only the last message of a burst
        for publisher in publishers:
            messages.clear()
            for _ in range(burst_length):
                publisher.publish(Int32())
            client.wait_until(lambda: messages)
        assert subscription.lost_count == 2 * (burst_length - 1)


def test_zenoh_keeps_one_subscription_for_a_best_effort_publisher(client, monkeypatch):
    monkeypatch.setattr(middleware, "get_middleware_name", lambda: "rmw_zenoh_cpp")
    subscription = MatchedSubscription(client.node, Int32, "/single", print)
    client.node.create_publisher(Int32, "/single", BEST_EFFORT)
    client.wait_until(lambda: subscription.qos_description == "best effort", subscription.match_publishers)
    assert [entity.topic_name for entity in client.node.subscriptions].count("/single") == 1
