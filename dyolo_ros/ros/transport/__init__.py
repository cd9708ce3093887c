"""Subscriptions, graph queries and TF."""
