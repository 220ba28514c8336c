"""Turn video into moments and tracks. Start at `pipeline.analyse`; `settings` tunes it."""
