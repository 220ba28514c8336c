"""Footage going out or away: playback, export, erasure and retention."""
