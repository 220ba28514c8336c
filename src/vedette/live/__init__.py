"""Watch live cameras, and deliver alerts."""
