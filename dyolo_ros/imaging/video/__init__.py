"""Decoding of H.264 and H.265 packet streams."""
