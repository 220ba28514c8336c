"""Checking an installation, and backing up an archive."""
