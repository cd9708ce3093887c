"""Conversion of labelled images to training batches."""
