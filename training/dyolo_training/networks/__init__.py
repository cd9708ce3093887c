"""Networks, composed of small blocks."""
