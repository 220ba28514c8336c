"""Where exports are written, and under what names."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from vedette.core.errors import UsageError


@contextmanager
def scratch_beside(out: Path) -> Iterator[Path]:
    """An export is made here and then renamed, so `out` is either whole or absent."""
    if out.exists() or out.is_symlink():
        raise UsageError(f"{out} exists, and is not replaced")
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=out.parent) as scratch:
        yield Path(scratch)


def file_name(text: str) -> str:
    """Safe as one part of a path, on any system."""
    return re.sub(r"[^\w-]+", "_", text).strip("_-")[:50] or "unnamed"
