"""A soak test of the node under overload, with camera restarts, corrupt frames and lifecycle cycles."""
