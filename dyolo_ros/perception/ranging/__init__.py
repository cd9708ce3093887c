"""Monocular position estimation."""
