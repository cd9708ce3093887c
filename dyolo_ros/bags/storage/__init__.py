"""Sequential readers for the bag storage formats."""
