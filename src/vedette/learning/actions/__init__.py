"""Data sets, training and inference for naming actions."""
