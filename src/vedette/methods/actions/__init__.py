"""Naming the action in a clip: Temporal Segment Networks, and a quicker method."""
