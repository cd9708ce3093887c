"""Adaptation of a detector to unlabelled recordings."""
