"""The entry points that join a task with the archive and the built-in kinds."""
