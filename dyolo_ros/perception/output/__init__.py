"""Rendering and export of detections."""
