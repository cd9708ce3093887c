"""INT8 post-training quantisation."""
