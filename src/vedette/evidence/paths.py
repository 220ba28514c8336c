"""Where exports are made, and under what names."""

import errno
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vedette.archive import Archive
from vedette.core.errors import UsageError, VedetteError


def refuse_to_replace(out: Path) -> None:
    if out.exists() or out.is_symlink():
        raise UsageError(f"{out} exists, and is not replaced")


@contextmanager
def made_in_archive(store: Archive, out: Path) -> Iterator[Path]:
    """Write a file or folder at the path given, and it becomes `out` once it is whole.

    Its parts are made in the archive, so a killed export leaves no footage beside `out`.
    """
    out.parent.mkdir(parents=True, exist_ok=True)
    erasures = [each.id for each in store.erasures.find()]
    with store.scratch() as scratch:
        yield (made := scratch / "made")
        if erasures != [each.id for each in store.erasures.find()]:
            raise VedetteError("something was forgotten during the export; run it again")
        made.chmod(0o700 if made.is_dir() else 0o600)
        refuse_to_replace(out)
        _move(made, out)


def _move(made: Path, out: Path) -> None:
    try:
        made.rename(out)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        # To another disk it must be copied, and has its name only when that is done.
        partial = out.with_name(f"{out.name}.partial")
        refuse_to_replace(partial)
        try:
            Path(shutil.move(made, partial)).rename(out)
        finally:
            shutil.rmtree(partial) if partial.is_dir() else partial.unlink(missing_ok=True)


def file_name(text: str) -> str:
    """Safe as one part of a path, on any system."""
    return re.sub(r"[^\w-]+", "_", text).strip("_-")[:50] or "unnamed"
