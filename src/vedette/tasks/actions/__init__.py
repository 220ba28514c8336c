"""Naming the action in a clip."""
