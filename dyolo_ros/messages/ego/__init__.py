"""The pose and the velocity of a camera at the stamp of a frame, from TF and odometry."""
