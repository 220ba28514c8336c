"""MOTChallenge files, and the metrics of tracking."""
