"""Copy a database: whole if it is sound, and otherwise row by row, as far as it can be read."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from vedette.archive.database import (
    BUSY_TIMEOUT_S,
    check_sqlite,
    explain,
    first_fault,
    refuse_if_empty,
)
from vedette.archive.rows import remove_orphans
from vedette.archive.schema import migrate
from vedette.core.errors import DamagedArchiveError

# Past an unreadable page, this many rows are tried one by one before longer strides.
PROBES = 2000
# These are worked out again by themselves.
DERIVED = {"candidates", "candidate_features", "incidents", "incident_features", "ranked", "taught"}
# Format 5's names for the tables.
TODAY = {"notes": "annotations", "forgotten": "erasures"}
SAID = {"annotations", "sightings", "erasures"}


def copy_database(source: Path, target: Path) -> str:
    """Copy it as it is at one instant, in its own format. If it is damaged, returns how instead."""
    check_sqlite()
    refuse_if_empty(source)
    try:
        with closing(sqlite3.connect(source, BUSY_TIMEOUT_S)) as old:
            if fault := first_fault(old):
                return fault
            target.touch(0o600)
            with closing(sqlite3.connect(target)) as new:
                old.backup(new)
    except sqlite3.DatabaseError as error:
        if isinstance(explained := explain(error, source.parent), DamagedArchiveError):
            return str(error)
        raise explained from error
    return ""


def count_rows(path: Path) -> Counter[str]:
    """Of its recordings, and of each table of what users said."""
    with closing(sqlite3.connect(path)) as database:
        names = {table: TODAY.get(table, table) for table in _tables(database)}
        return Counter(
            {
                name: database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
                for table, name in names.items()
                if name in (*SAID, "recordings")
            }
        )


def rescue(source: Path, target: Path) -> set[str]:
    """Returns the tables that have lost rows. If any has, every recording is to be read again."""
    target.touch(0o600)
    with (
        closing(sqlite3.connect(f"{source.as_uri()}?mode=ro", uri=True)) as old,
        closing(sqlite3.connect(target, isolation_level=None)) as new,
    ):
        try:
            old.execute(
                "PRAGMA writable_schema = ON"
            )  # Or a file that was cut short will not open.
            (version,) = old.execute("PRAGMA user_version").fetchone()
            old.execute("SELECT count(*) FROM sqlite_master").fetchone()
        except sqlite3.DatabaseError as error:
            raise DamagedArchiveError(
                f"nothing can be rescued from {source}, as its first page is lost ({error})"
            ) from error
        migrate(new, is_new=True, up_to=version)
        with new:
            new.execute("BEGIN")
            lost = {table for table in _tables(new) if not _copy_table(old, new, table)}
            _stand_in_for_lost_cameras(new, version)
            lost |= remove_orphans(new)
        migrate(new)
        lost = {TODAY.get(table, table) for table in lost}
        if lost - SAID:
            # A moment without its picture could not be listed, so its block goes too.
            pictures = "SELECT count(*) FROM thumbnails WHERE block_id = id"
            new.execute("PRAGMA foreign_keys = ON")
            new.execute(f"DELETE FROM blocks WHERE count != ({pictures})")
            new.execute("UPDATE recordings SET versions = '{}'")
    return lost


def _stand_in_for_lost_cameras(database: sqlite3.Connection, version: int) -> None:
    """Their settings are gone, but their recordings and all that was said of them need not be."""
    if version <= 5:
        statement = "(name, zone, clock_error_s) SELECT DISTINCT camera, 'UTC', 0 FROM recordings"
    else:
        alias = "SELECT name FROM aliases WHERE camera_id = r.camera_id AND name NOT IN "
        statement = (
            f"(id, name, zone, clock_error_s, zones) SELECT DISTINCT camera_id, coalesce(({alias}"
            "(SELECT name FROM cameras)), 'camera ' || camera_id), 'UTC', 0, '[]' FROM recordings r"
        )
    database.execute(f"INSERT OR IGNORE INTO cameras {statement}")


def _tables(database: sqlite3.Connection) -> list[str]:
    """In the order in which they were made, so that what a trigger adds is replaced."""
    query = (
        "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name GLOB 'sqlite*', rowid"
    )
    return [name for (name,) in database.execute(query) if name not in DERIVED]


def _copy_table(old: sqlite3.Connection, new: sqlite3.Connection, table: str) -> bool:
    """False if any row may be lost."""
    is_whole = True
    if table != "sqlite_sequence":
        new.execute(f"DELETE FROM {table}")
    for row in _rows(old, table):
        try:
            if row is None:
                raise sqlite3.DatabaseError
            if table == "sqlite_sequence":  # So that no id is given out a second time.
                new.execute("DELETE FROM sqlite_sequence WHERE name = ?", row[:1])
            new.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row)
        except sqlite3.DatabaseError:
            is_whole = False
    return is_whole


def _rows(database: sqlite3.Connection, table: str) -> Iterator[tuple[Any, ...] | None]:
    """None stands for each try that failed."""
    first_id, failures = 0, 0
    while first_id < 2**40:
        with suppress(sqlite3.DatabaseError):
            # One at a time, as Python reads a row ahead and would lose the last good one.
            query = f"SELECT rowid, * FROM {table} NOT INDEXED WHERE rowid >= ? ORDER BY 1 LIMIT 1"
            if not (row := database.execute(query, [first_id]).fetchone()):
                return
            if row[0] >= first_id:
                first_id, failures = row[0] + 1, 0
                yield row[1:]
                continue
        yield None
        failures += 1
        first_id += max(1, failures - PROBES) ** 3
