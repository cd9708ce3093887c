"""Training of the network that classifies a frame's content and degradation."""
