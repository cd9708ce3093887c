"""Dataset readers, shared by evaluation and training."""
