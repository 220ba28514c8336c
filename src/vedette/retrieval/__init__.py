"""Finding footage by words, and people by their looks."""
