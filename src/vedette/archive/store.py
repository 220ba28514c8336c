"""An archive: one folder with a SQLite database of what was scanned."""

import json
import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import astuple, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from platformdirs import user_data_path

from vedette.archive.records import Camera, StoredRecording
from vedette.archive.schema import migrate
from vedette.archive.tracks import TrackStore
from vedette.errors import UsageError, VedetteError
from vedette.perception.moments import FACTS, Moments
from vedette.spans import Gap

DATABASE = "vedette.sqlite"
BUSY_TIMEOUT_S = 60

PathLike = str | os.PathLike[str]


def archive_folder(folder: PathLike | None = None) -> Path:
    """The folder given, else VEDETTE_ARCHIVE, else one among the user's own data."""
    folder = folder or os.environ.get("VEDETTE_ARCHIVE") or user_data_path("vedette") / "archive"
    return Path(folder).expanduser().absolute()


@contextmanager
def open_archive(folder: PathLike | None, create: bool = False) -> Iterator["Archive"]:
    path = archive_folder(folder)
    if not create and not (path / DATABASE).is_file():
        raise UsageError(f"there is no archive in {path}; scan some footage first")
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        (path / DATABASE).touch(mode=0o600)
    except OSError as error:
        raise VedetteError(f"cannot write the archive in {path}: {error.strerror}") from error
    connection = sqlite3.connect(path / DATABASE, BUSY_TIMEOUT_S, isolation_level=None)
    try:
        # Switching to WAL does not wait for another process that is doing the same.
        with FileLock(path / "open.lock"):
            migrate(connection)
            connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")
        yield Archive(path, connection)
    except sqlite3.DatabaseError as error:
        if isinstance(error, sqlite3.IntegrityError | sqlite3.ProgrammingError):
            raise
        raise VedetteError(
            f"cannot use the archive in {path}: {error}. If the disk is full, free some space "
            "and run the command again: it goes on from what was stored."
        ) from error
    finally:
        connection.close()


class Archive:
    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.folder = folder
        self.tracks = TrackStore(connection)
        self._db = connection

    @contextmanager
    def transaction(self, write: bool = True) -> Iterator[None]:
        """All of the changes inside are stored, or none. A reader sees one state throughout."""
        with self._db:
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield

    @contextmanager
    def sole_scan(self, on_wait: Callable[[], None]) -> Iterator[None]:
        """Wait for any other scan to end. The system frees the lock of one that is killed."""
        lock = FileLock(self.folder / "scan.lock")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            on_wait()
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def is_scanning(self) -> bool:
        try:
            with FileLock(self.folder / "scan.lock", blocking=False):
                return False
        except Timeout:
            return True

    def derived(self, name: str) -> Path:
        """A place for a file that can always be made again."""
        (self.folder / "derived").mkdir(mode=0o700, exist_ok=True)
        return self.folder / "derived" / name

    def thumbnail(self, name: str, jpeg: bytes) -> Path:
        """Copy a picture out to where a user can open it, unless it is there already."""
        path = self.folder / "thumbnails" / f"{name}.jpg"
        if not path.exists() or path.stat().st_size != len(jpeg):
            path.parent.mkdir(mode=0o700, exist_ok=True)
            path.write_bytes(jpeg)
        return path

    def cameras_of_recordings(self) -> list[tuple[int, str]]:
        return self._db.execute("SELECT id, camera FROM recordings ORDER BY id").fetchall()

    def cameras(self) -> dict[str, Camera]:
        rows = self._db.execute("SELECT * FROM cameras ORDER BY name")
        return {row[0]: Camera(*row) for row in rows}

    def save_camera(self, camera: Camera) -> None:
        self._db.execute(
            "INSERT INTO cameras VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
            "SET zone = excluded.zone, clock_error_s = excluded.clock_error_s, "
            "aspect = excluded.aspect, fps = excluded.fps",
            astuple(camera),
        )

    def recordings(self, camera: str | None = None) -> list[StoredRecording]:
        where = "" if camera is None else "WHERE camera = :camera"
        cursor = self._db.execute(
            f"SELECT * FROM recordings {where} ORDER BY id", {"camera": camera}
        )
        names = [column[0] for column in cursor.description]
        return [_recording_from(dict(zip(names, row, strict=True))) for row in cursor]

    def save_recording(self, recording: StoredRecording) -> StoredRecording:
        """Add or update a recording, and return it with its id."""
        row = vars(recording) | {
            "path": os.fsencode(recording.path),
            "recorded_time": recording.recorded_time.isoformat(),
            "active": json.dumps(recording.active),
            "gaps": json.dumps([astuple(gap) for gap in recording.gaps]),
            "notes": json.dumps(recording.notes),
        }
        (recording_id,) = self._db.execute(
            f"INSERT INTO recordings ({', '.join(row)}) VALUES (:{', :'.join(row)}) "
            f"ON CONFLICT (id) DO UPDATE SET {', '.join(f'{name} = :{name}' for name in row)} "
            "RETURNING id",
            row,
        ).fetchall()[0]
        return replace(recording, id=recording_id)

    def remove_recording(self, recording: StoredRecording) -> None:
        self._db.execute("DELETE FROM recordings WHERE id = ?", [recording.id])

    def clear_results(self, recording: StoredRecording) -> None:
        self.tracks.clear(recording.id)
        self._db.execute("DELETE FROM blocks WHERE recording_id = ?", [recording.id])

    def add_moments(
        self,
        recording: StoredRecording,
        extractor: str,
        moments: Moments,
        thumbnails: Sequence[bytes],
    ) -> None:
        if not moments:
            return
        block_id = self._db.execute(
            "INSERT INTO blocks (recording_id, extractor, facts, vectors) VALUES (?, ?, ?, ?)",
            (recording.id, extractor, moments.facts.tobytes(), moments.vectors.tobytes()),
        ).lastrowid
        self._db.executemany(
            "INSERT INTO thumbnails VALUES (?, ?, ?)",
            [(block_id, row, jpeg) for row, jpeg in enumerate(thumbnails)],
        )

    def blocks(self, recording: StoredRecording, extractor: str) -> Iterator[tuple[int, Moments]]:
        """A recording's moments in order, a block at a time, with each block's id."""
        query = "SELECT id, facts, vectors FROM blocks WHERE recording_id = ? AND extractor = ?"
        for block_id, *packed in self._db.execute(
            f"{query} ORDER BY id", (recording.id, extractor)
        ):
            yield block_id, _moments_from(*packed)

    def block(self, block_id: int) -> tuple[int, Moments]:
        """A block's recording id and moments."""
        query = "SELECT recording_id, facts, vectors FROM blocks WHERE id = ?"
        recording_id, *packed = self._db.execute(query, [block_id]).fetchone()
        return recording_id, _moments_from(*packed)

    def block_sizes(self, camera: str, extractor: str) -> dict[int, int]:
        """How many moments each of a camera's blocks holds."""
        rows = self._db.execute(
            "SELECT blocks.id, length(facts) / ? FROM recordings "
            "JOIN blocks ON recording_id = recordings.id "
            "WHERE camera = ? AND extractor = ? ORDER BY recordings.id, blocks.id",
            (FACTS.itemsize, camera, extractor),
        )
        return dict(rows)

    def moment_picture(self, block_id: int, row: int) -> bytes:
        query = "SELECT jpeg FROM thumbnails WHERE block_id = ? AND row = ?"
        return bytes(self._db.execute(query, (block_id, row)).fetchone()[0])


def _moments_from(packed_facts: bytes, vectors: bytes) -> Moments:
    facts = np.frombuffer(packed_facts, FACTS)
    return Moments(facts, np.frombuffer(vectors, "<f2").reshape(len(facts), -1))


def _recording_from(row: dict[str, Any]) -> StoredRecording:
    decoded: dict[str, Any] = {
        "path": Path(os.fsdecode(row["path"])),
        "recorded_time": datetime.fromisoformat(row["recorded_time"]),
        "active": tuple((start, end) for start, end in json.loads(row["active"])),
        "gaps": tuple(Gap(*gap) for gap in json.loads(row["gaps"])),
        "notes": tuple(json.loads(row["notes"])),
    }
    return StoredRecording(**(row | decoded))
