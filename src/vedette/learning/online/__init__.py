"""Data sets, training and streaming for online action detection."""
