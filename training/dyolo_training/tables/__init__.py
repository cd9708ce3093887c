"""The papers' tables, with the measured and the published values."""
