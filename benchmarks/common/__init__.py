"""Input data and helpers that the benchmarks share."""
