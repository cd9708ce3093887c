"""Rollback of the publishers, subscriptions and timers that a failed transition created."""

from collections.abc import Iterator
from contextlib import contextmanager

from rclpy.node import Node


@contextmanager
def destroy_new_entities_on_error(node: Node) -> Iterator[None]:
    """If the block raises, destroy the subscriptions, timers and publishers that it created on `node`."""
    subscriptions, timers, publishers = set(node.subscriptions), set(node.timers), set(node.publishers)
    try:
        yield
    except BaseException:
        for subscription in set(node.subscriptions) - subscriptions:
            node.destroy_subscription(subscription)
        for timer in set(node.timers) - timers:
            node.destroy_timer(timer)
        for publisher in set(node.publishers) - publishers:
            node.destroy_publisher(publisher)
        raise
