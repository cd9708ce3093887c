"""Detection accuracy metrics. Requires the `report` extra."""
