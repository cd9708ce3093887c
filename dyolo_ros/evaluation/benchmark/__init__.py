"""Frame-to-boxes latency benchmark, interleaved with a baseline detector."""
