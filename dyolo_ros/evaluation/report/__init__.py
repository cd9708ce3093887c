"""Rendering of an evaluation summary as text tables and as one HTML file."""
