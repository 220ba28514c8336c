"""Open an archive's database, and say what is wrong with one that will not open."""

import os
import sqlite3
from pathlib import Path

from filelock import FileLock

from vedette.archive.schema import migrate
from vedette.core.errors import DamagedArchiveError, VedetteError

DATABASE = "vedette.sqlite"
BUSY_TIMEOUT_S = 60
SQLITE_VERSION = sqlite3.sqlite_version
OLDEST_SQLITE = (3, 35)  # For RETURNING.


def check_sqlite() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise VedetteError(
            f"vedette needs SQLite 3.35 or later, and this Python has {sqlite3.sqlite_version}; "
            "use a newer system or a Python that brings its own, such as conda's"
        )


def connect(folder: Path) -> sqlite3.Connection:
    """The database in `folder`, made if there is none, and brought to the current format."""
    check_sqlite()
    path = folder / DATABASE
    # Switching to WAL does not wait for another process that is doing the same.
    with FileLock(folder / "open.lock"):
        if not path.exists():
            _create(path)
        refuse_if_empty(path)
        connection = sqlite3.connect(path, BUSY_TIMEOUT_S, isolation_level=None)
        try:
            connection.execute("PRAGMA secure_delete = ON")
            migrate(connection)
            connection.execute("PRAGMA journal_mode = WAL")
        except BaseException:
            connection.close()
            raise
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA temp_store = MEMORY")
    return connection


def _create(path: Path) -> None:
    """It gets its name last, so an empty database is always a damaged one."""
    partial = path.with_suffix(".partial")
    for leftover in (partial, Path(f"{path}-wal"), Path(f"{path}-shm")):
        leftover.unlink(missing_ok=True)
    partial.touch(mode=0o600)
    connection = sqlite3.connect(partial, isolation_level=None)
    try:
        connection.execute("PRAGMA journal_mode = MEMORY")
        migrate(connection, is_new=True)
        connection.execute("VACUUM")
    finally:
        connection.close()
    partial.replace(path)


def explain(error: sqlite3.DatabaseError, folder: Path) -> VedetteError:
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        return damaged(folder, str(error))
    advice = {
        sqlite3.SQLITE_FULL: "The disk is full. Free some space",
        sqlite3.SQLITE_IOERR: "The disk is full, or failing. Check it",
        sqlite3.SQLITE_BUSY: "Another program has held it for a minute. End that program",
    }.get(code, "Run `vedette doctor`")
    return VedetteError(
        f"cannot use the archive in {folder}: {error}. {advice} and run the command again: it "
        "goes on from what was stored."
    )


def damaged(folder: Path, cause: str) -> DamagedArchiveError:
    return DamagedArchiveError(
        f"the database in {folder} is damaged ({cause}). `vedette backup --out NEW_FOLDER` "
        "rescues what can still be read, your verdicts, marks, routes and erasures first."
    )


def is_writable(folder: Path) -> bool:
    return all(os.access(path, os.W_OK) for path in (folder, folder / DATABASE) if path.exists())


def first_fault(connection: sqlite3.Connection) -> str:
    """What SQLite finds wrong first, if anything. It reads the whole database."""
    found = str(connection.execute("PRAGMA integrity_check(1)").fetchone()[0])
    return found.splitlines()[-1].removeprefix("ok")


def refuse_if_empty(path: Path) -> None:
    if not path.stat().st_size:
        raise DamagedArchiveError(
            f"the database {path} is empty, so what it held is lost. Put a backup in its place, "
            "or delete it and scan again."
        )
