"""Ranking anomalies."""
