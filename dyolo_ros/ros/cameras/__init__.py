"""Per-camera message handling and the inference worker."""
