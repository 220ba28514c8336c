"""Networks that say what is happening now, from the past alone."""
