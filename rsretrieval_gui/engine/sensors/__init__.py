"""Relating one sensor's features to another's."""
