"""An archive: one folder with a SQLite database of what was scanned. It can be copied or moved."""

import getpass
import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from contextvars import ContextVar
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_data_path

from vedette.archive.alerts import AlertStore, Outage, Outbox
from vedette.archive.annotations import Annotation, Erasure, Sighting
from vedette.archive.cameras import CameraStore
from vedette.archive.database import DATABASE, connect, explain, first_fault, is_writable
from vedette.archive.incidents import IncidentStore
from vedette.archive.moments import MomentStore
from vedette.archive.opinions import OpinionStore
from vedette.archive.recordings import RecordingStore
from vedette.archive.rows import Table
from vedette.archive.stills import StillStore, WaitingScene
from vedette.archive.tracks import TrackStore
from vedette.archive.workspace import is_held, made, scratch_in, stand_in, working_copy
from vedette.core.errors import UsageError, VedetteError
from vedette.core.files import PathLike
from vedette.core.jsonable import to_json

# Who is asking, where that is not simply the user who runs the program.
ACTOR: ContextVar[str] = ContextVar("actor", default="")


def archive_folder(folder: PathLike | None = None) -> Path:
    """The folder given, else VEDETTE_ARCHIVE, else one among the user's own data."""
    folder = folder or os.environ.get("VEDETTE_ARCHIVE") or user_data_path("vedette") / "archive"
    return Path(folder).expanduser().absolute()


class Archive:
    """`folder` is the archive itself. `work` holds the database, and is elsewhere if that is
    read-only.
    """

    def __init__(self, folder: Path, work: Path, connection: sqlite3.Connection) -> None:
        self.folder, self.work = folder, work
        self.is_read_only = work != folder
        self.outputs = stand_in(folder) if self.is_read_only else folder
        self.cameras = CameraStore(connection)
        self.recordings = RecordingStore(connection, folder, self.cameras)
        self.opinions = OpinionStore(connection)
        self.moments = MomentStore(connection, self.opinions)
        self.tracks = TrackStore(connection)
        self.stills = StillStore(connection)
        self.waiting_scenes = Table(connection, "waiting_scenes", WaitingScene)
        self.incidents = IncidentStore(connection)
        self.annotations = Table(connection, "annotations", Annotation)
        self.sightings = Table(connection, "sightings", Sighting)
        self.erasures = Table(connection, "erasures", Erasure)
        self.alerts, self.outbox = AlertStore(connection, folder), Outbox(connection)
        self.outages = Table(connection, "outages", Outage)
        self._db = connection

    @contextmanager
    def transaction(self, write: bool = True) -> Iterator[None]:
        """All of the changes inside are stored, or none. A reader sees one state throughout."""
        with self._db:
            self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield

    @contextmanager
    def sole(self, job: str, on_wait: Callable[[], None]) -> Iterator[None]:
        """Wait for any other such job to end. The system frees the lock of one that is killed."""
        lock = FileLock(self.work / f"{job}.lock")
        try:
            lock.acquire(timeout=1)  # `is_running` holds it for an instant.
        except Timeout:
            on_wait()
            lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def is_running(self, job: str) -> bool:
        return is_held(self.work / f"{job}.lock")

    def change_count(self) -> int:
        """Differs from before if another connection has stored anything since."""
        return int(self._db.execute("PRAGMA data_version").fetchone()[0])

    def damage(self) -> str:
        """The first fault that SQLite finds, if any."""
        return first_fault(self._db)

    def empty_log(self) -> bool:
        """Deleted rows stay in the database's log until then. It waits for older readers."""
        return not self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]

    def log_access(self, action: str, **details: object) -> None:
        entry = {"time": datetime.now().astimezone(), "by": ACTOR.get() or getpass.getuser()}
        with (made(self.outputs) / "access.log").open("a") as log:
            log.write(to_json(entry | {"action": action} | details) + "\n")

    def derived(self, name: str) -> Path:
        """A place for a file that can always be made again."""
        return made(self.work / "derived") / name

    def thumbnail(self, name: str, jpeg: bytes) -> Path:
        """Copy a picture out to where a user can open it, unless it is there already."""
        path = self.outputs / "thumbnails" / f"{name}.jpg"
        if not path.exists() or path.stat().st_size != len(jpeg):
            made(path.parent)
            path.write_bytes(jpeg)
        return path

    def scratch(self) -> AbstractContextManager[Path]:
        """A private folder for footage on its way out."""
        return scratch_in(self.work / "scratch")


@contextmanager
def connected(folder: Path, create: bool, may_be_read_only: bool) -> Iterator[Archive]:
    """Use `open_archive` or `read_archive`, which also finish what `forget` left undone."""
    if not create and not (folder / DATABASE).is_file():
        raise UsageError(f"there is no archive in {folder}; scan some footage first")
    if not (is_writable(folder) or (may_be_read_only and (folder / DATABASE).exists())):
        raise VedetteError(
            f"the archive in {folder} is read-only: it can be listed and exported, but not changed"
        )
    try:
        try:
            work = made(folder) if is_writable(folder) else working_copy(folder)
            connection = connect(work)
        except OSError as error:
            raise VedetteError(f"cannot open the archive in {folder}: {error.strerror}") from error
        with closing(connection):
            yield Archive(folder, work, connection)
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
        raise
    except sqlite3.DatabaseError as error:
        raise explain(error, folder) from error
