"""Getting footage into an archive, and saying what was read."""
