"""Read recordings into an archive, and say what was read."""
