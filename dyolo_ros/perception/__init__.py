"""Detection, tracking and ranging of road users in camera frames, independent of ROS."""
