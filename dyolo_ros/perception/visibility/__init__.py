"""Checks of a frame's content, visibility and freshness."""
