"""Loss functions and distillation."""
