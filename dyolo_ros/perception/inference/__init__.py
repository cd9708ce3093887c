"""Dehazing, detector inference and non-maximum suppression."""
