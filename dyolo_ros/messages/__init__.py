"""Conversion of ROS messages to frames, and of results to messages, with no dependency on ROS."""
