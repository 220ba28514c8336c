"""Detecting actions as they happen."""
