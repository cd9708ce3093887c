"""The schema of all hyperparameters. A recipe is a YAML file with these keys."""
