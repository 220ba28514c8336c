"""Private folders for footage that is being worked on. Those of killed programs are swept up."""

import atexit
import hashlib
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import mkdtemp

from filelock import FileLock, Timeout

from vedette.archive.database import DATABASE
from vedette.networks.pretrained import cache_folder


@contextmanager
def scratch_in(parent: Path) -> Iterator[Path]:
    sweep(parent)
    with FileLock(made(parent) / "lock"):
        folder = Path(mkdtemp(dir=parent))
        (lock := FileLock(folder / "in use", thread_local=False)).acquire()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        lock.release()


def sweep(parent: Path) -> None:
    """Delete the scratch folders there that no running program uses."""
    if parent.is_dir():
        with FileLock(parent / "lock"):
            for folder in [path for path in parent.iterdir() if path.is_dir()]:
                with suppress(FileNotFoundError):
                    if not is_held(folder / "in use"):
                        shutil.rmtree(folder)


def is_held(lock: Path) -> bool:
    try:
        with FileLock(lock, blocking=False):
            return False
    except Timeout:
        return True


def made(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def stand_in(archive: Path) -> Path:
    """Where the thumbnails and the log of a read-only archive go, in the user's cache."""
    return cache_folder() / "read-only" / hashlib.sha256(bytes(archive.resolve())).hexdigest()[:16]


def working_copies() -> Path:
    return cache_folder() / "read-only" / "copies"


def working_copy(archive: Path) -> Path:
    """A folder with a copy of a read-only archive's database. It lasts until the program ends."""
    files = [path for path in (archive / DATABASE, archive / f"{DATABASE}-wal") if path.exists()]
    return _copy(*((path, path.stat().st_size, path.stat().st_mtime_ns) for path in files))


@lru_cache
def _copy(*files: tuple[Path, int, int]) -> Path:
    atexit.register((until_exit := ExitStack()).close)
    copy = until_exit.enter_context(scratch_in(working_copies()))
    for path, *_ in files:
        shutil.copyfile(path, copy / path.name)
    return copy
