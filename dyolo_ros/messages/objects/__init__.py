"""The topics that a planner consumes: 3D tracks, time to collision and the Autoware messages."""
