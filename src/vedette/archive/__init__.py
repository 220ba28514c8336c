"""The archive: its schema, migrations and queries. No other package holds SQL."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from vedette.archive.erasures import finish_erasures
from vedette.archive.store import Archive, archive_folder, connected
from vedette.core.errors import VedetteError
from vedette.core.files import PathLike

__all__ = ["Archive", "archive_folder", "open_archive", "read_archive"]


def open_archive(folder: PathLike | None, create: bool = False) -> AbstractContextManager[Archive]:
    """Open an archive in order to change it. A read-only one is refused."""
    return _opened(folder, create, may_be_read_only=False)


def read_archive(folder: PathLike | None, create: bool = False) -> AbstractContextManager[Archive]:
    """Open an archive to ask about it. Of a read-only one, what is derived goes into a copy."""
    return _opened(folder, create, may_be_read_only=True)


@contextmanager
def _opened(folder: PathLike | None, create: bool, may_be_read_only: bool) -> Iterator[Archive]:
    with connected(archive_folder(folder), create, may_be_read_only) as store:
        with suppress(VedetteError, OSError):  # `forget` and `doctor` report what is left.
            finish_erasures(store, wait=False)
        yield store
