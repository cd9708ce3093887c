"""Accuracy and latency evaluation on datasets and bags. Does not require ROS."""
