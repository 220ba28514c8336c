"""Paths as callers give them, and files that are never left half written."""

import os
from pathlib import Path

PathLike = str | os.PathLike[str]


def replace_file(path: Path, content: bytes) -> None:
    """In one step, so that it is never left half written."""
    partial = path.with_name(path.name + ".partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
