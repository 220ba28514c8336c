"""Data sets, metrics and training."""
