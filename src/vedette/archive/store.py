"""An archive: one folder with a SQLite database of what was scanned."""

import getpass
import json
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import astuple, fields, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from vedette.archive.alerts import AlertStore, Outage, Outbox
from vedette.archive.annotations import Annotation, Erasure, Sighting
from vedette.archive.incidents import IncidentStore
from vedette.archive.moments import MomentStore
from vedette.archive.opinions import ActionStore
from vedette.archive.recordings import Camera, StoredRecording
from vedette.archive.rows import Table
from vedette.archive.schema import migrate
from vedette.archive.stills import StillStore, WaitingScene
from vedette.archive.tracks import TrackStore
from vedette.core.errors import UsageError, VedetteError
from vedette.core.files import PathLike
from vedette.core.jsonable import to_json
from vedette.core.spans import Gap
from vedette.core.zones import zones_from

DATABASE = "vedette.sqlite"
BUSY_TIMEOUT_S = 60
RECORDING_FIELDS = [field.name for field in fields(StoredRecording)]

# Who is asking, where that is not simply the user who runs the program.
ACTOR: ContextVar[str] = ContextVar("actor", default="")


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
        connection.execute("PRAGMA temp_store = MEMORY")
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
        self.moments = MomentStore(connection)
        self.tracks = TrackStore(connection)
        self.stills = StillStore(connection)
        self.waiting_scenes = Table(connection, "waiting_scenes", WaitingScene)
        self.actions = ActionStore(connection)
        self.candidates = IncidentStore(connection)
        self.notes = Table(connection, "notes", Annotation)
        self.sightings = Table(connection, "sightings", Sighting)
        self.forgotten = Table(connection, "forgotten", Erasure)
        self.alerts, self.outbox = AlertStore(connection), Outbox(connection)
        self.outages = Table(connection, "spells", Outage)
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

    @contextmanager
    def sole_watch(self) -> Iterator[None]:
        lock = FileLock(self.folder / "watch.lock")
        try:
            lock.acquire(timeout=1)
        except Timeout:
            raise UsageError(f"another `vedette watch` is using {self.folder}") from None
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

    def change_count(self) -> int:
        """Differs from before if another connection has stored anything since."""
        return int(self._db.execute("PRAGMA data_version").fetchone()[0])

    def damage(self) -> str:
        """The first fault that SQLite finds, if any."""
        return str(self._db.execute("PRAGMA quick_check(1)").fetchone()[0]).removeprefix("ok")

    def wipe_log(self) -> None:
        """Deleted rows are overwritten in the database, but stay in its log until emptied."""
        if self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise VedetteError(
                "it is forgotten, but a copy stays in the database's log while another program "
                "reads the archive; it goes when that program ends"
            )

    def log_access(self, action: str, **details: object) -> None:
        entry = {"time": datetime.now().astimezone(), "by": ACTOR.get() or getpass.getuser()}
        with (self.folder / "access.log").open("a") as log:
            log.write(to_json(entry | {"action": action} | details) + "\n")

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
        return {
            row[0]: replace(Camera(*row), zones=zones_from(json.loads(row[-1]))) for row in rows
        }

    def save_camera(self, camera: Camera) -> None:
        self._db.execute(
            "INSERT INTO cameras VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
            "SET zone = excluded.zone, clock_error_s = excluded.clock_error_s, "
            "aspect = excluded.aspect, fps = excluded.fps, zones = excluded.zones",
            (*astuple(camera)[:-1], to_json(camera.zones)),
        )

    def rename_camera(self, old: str, new: str) -> None:
        self._db.execute("UPDATE cameras SET name = ? WHERE name = ?", (new, old))
        self._db.execute("DELETE FROM former_names WHERE name = ?", [new])
        self._db.execute("REPLACE INTO former_names VALUES (?, ?)", (old, new))

    def former_names(self) -> dict[str, str]:
        return dict(self._db.execute("SELECT name, camera FROM former_names"))

    def recordings(self, camera: str | None = None, details: bool = True) -> list[StoredRecording]:
        """Without `details`, their spans of activity are left out, which is much quicker."""
        return self._recordings("?1 IS NULL OR camera = ?1", camera, details)

    def recording(self, recording_id: int) -> StoredRecording:
        for record in self._recordings("id = ?", recording_id if abs(recording_id) < 2**63 else 0):
            return record
        raise UsageError(f"there is no recording {recording_id}")

    def recording_at(self, path: Path) -> StoredRecording | None:
        return next(iter(self._recordings("path = ?", os.fsencode(path))), None)

    def _recordings(self, where: str, value: object, details: bool = True) -> list[StoredRecording]:
        columns = (name if details or name != "active" else "'[]'" for name in RECORDING_FIELDS)
        query = f"SELECT {', '.join(columns)} FROM recordings WHERE {where} ORDER BY id"
        return [_recording_from(row) for row in self._db.execute(query, [value])]

    def save_recording(self, recording: StoredRecording) -> StoredRecording:
        """Add or update a recording, and return it with its id."""
        row = vars(recording) | {
            "id": recording.id or None,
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
        for table in ("blocks", "stills", "waiting_scenes"):
            self._db.execute(f"DELETE FROM {table} WHERE recording_id = ?", [recording.id])


def _recording_from(values: tuple[Any, ...]) -> StoredRecording:
    row = dict(zip(RECORDING_FIELDS, values, strict=True))
    row["path"] = Path(os.fsdecode(row["path"]))
    row["recorded_time"] = datetime.fromisoformat(row["recorded_time"])
    row["active"] = tuple(map(tuple, _listed(row["active"])))
    row["gaps"] = tuple(Gap(*gap) for gap in _listed(row["gaps"]))
    row["notes"] = tuple(_listed(row["notes"]))
    return StoredRecording(**row)


def _listed(text: str) -> Any:
    return () if text == "[]" else json.loads(text)  # Most are empty, and parsing is slow.
