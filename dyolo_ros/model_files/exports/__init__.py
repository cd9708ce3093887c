"""Conversion of detectors that other tools exported to the input and output of `Model`."""
