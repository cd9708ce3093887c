"""The 3D motion of tracks, and time to collision."""
