"""Data sets, training and metrics of re-identification."""
