"""Publishes images to the real node over DDS. Run `python -m demo --help` from the repository root."""
