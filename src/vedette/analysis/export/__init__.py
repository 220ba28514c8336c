"""Evidence and labels, out of the archive."""
