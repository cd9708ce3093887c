"""Health monitoring and /diagnostics."""
