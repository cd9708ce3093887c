"""Compares `dyolo node` with a minimal Ultralytics node, over DDS between processes."""
