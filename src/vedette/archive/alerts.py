"""What `watch` raised, what it still has to deliver, and when each camera was blind."""

import json
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from vedette.archive.recordings import StoredRecording
from vedette.archive.rows import Table
from vedette.core.jsonable import to_json
from vedette.core.spans import Span

CLIPS = "clips"
HEALTH_KINDS = tuple(
    f"camera_{state}" for state in ("down", "frozen", "covered", "behind", "failing", "ok")
)


@dataclass(frozen=True)
class StoredAlert:
    """`message` is the JSON that is sent, frozen when it was raised. Times are Unix times.

    An incident's alert also has its place in a recording, so that it moves with a corrected clock.
    """

    id: str
    camera_id: int
    kind: str
    start: float
    end: float
    raised: float
    message: str
    jpeg: bytes = b""
    trial: bool = False
    acknowledged: float | None = None
    repeats: int = 0
    recording_id: int | None = None
    start_s: float = 0.0

    def span(self, recordings: Callable[[int], StoredRecording]) -> Span:
        """Its start and end as Unix times, by its camera's clock as that is set now."""
        start = self.start
        if self.recording_id:
            start = recordings(self.recording_id).start + self.start_s
        return start, start + self.end - self.start


@dataclass(frozen=True)
class Delivery:
    alert_id: str
    channel: str
    due: float = 0.0
    attempts: int = 0
    id: int | None = None


@dataclass(frozen=True)
class Outage:
    """When a camera was blind, by this machine's clock. It has no `end` while it lasts."""

    camera_id: int
    cause: str
    start: float
    end: float | None = None
    id: int | None = None


def pack_message(message: dict[str, Any], archive: Path) -> str:
    """As JSON, with the paths that lie in the archive relative to it."""

    def relative(path: Any) -> Any:
        is_inside = path and Path(path).is_relative_to(archive)
        return Path(path).relative_to(archive) if is_inside else path

    return to_json(_with_paths(message, relative))


def unpack_message(packed: str, archive: Path) -> dict[str, Any]:
    return _with_paths(json.loads(packed), lambda path: path and str(archive / path))


def _with_paths(message: dict[str, Any], change: Callable[[Any], Any]) -> dict[str, Any]:
    changed = {name: change(message[name]) for name in ("file", "thumbnail", "clip")}
    return message | changed | {"files": [change(path) for path in message["files"]]}


def clip_of(archive: Path, alert_id: str) -> Path | None:
    clips = (archive / CLIPS / f"{alert_id}{suffix}" for suffix in (".mp4", ".mkv"))
    return next((clip for clip in clips if clip.exists()), None)


class AlertStore(Table[StoredAlert]):
    def __init__(self, connection: sqlite3.Connection, folder: Path) -> None:
        super().__init__(connection, "alerts", StoredAlert)
        self._folder = folder

    def latest(self, limit: int | None, camera_id: int | None = None) -> list[StoredAlert]:
        ending = "WHERE ?1 IS NULL OR camera_id = ?1 ORDER BY raised DESC LIMIT ?2"
        return self._select(ending, [camera_id, limit or -1])

    def raised_since(self, camera_id: int, time: float) -> list[StoredAlert]:
        return self._select("WHERE camera_id = ? AND raised >= ?", [camera_id, time])

    def outlines(self) -> list[StoredAlert]:
        """All of them, without their messages and pictures."""
        left_out = {"message": "''", "jpeg": "x''"}
        columns = ", ".join(left_out.get(each.name, each.name) for each in fields(StoredAlert))
        return [StoredAlert(*row) for row in self._db.execute(f"SELECT {columns} FROM alerts")]

    def due_again(self, now: float, every_s: float) -> list[StoredAlert]:
        ending = "WHERE acknowledged IS NULL AND NOT trial AND raised + (repeats + 1) * ? <= ?"
        return self._select(ending, [every_s, now])

    def acknowledge(self, alert_id: str | None, time: float) -> None:
        """That alert, or with None every one."""
        self._db.execute(
            "UPDATE alerts SET acknowledged = ?2 "
            "WHERE acknowledged IS NULL AND id = coalesce(?1, id)",
            (alert_id, time),
        )

    def remove_with_files(self, alert_id: str) -> None:
        """The files go first, so that none is ever left without its row."""
        self.remove_clip(alert_id)
        (self._folder / "thumbnails" / f"{alert_id}.jpg").unlink(missing_ok=True)
        self.remove([alert_id])

    def remove_clip(self, alert_id: str) -> None:
        for clip in (self._folder / CLIPS).glob(f"{alert_id}.*"):
            clip.unlink(missing_ok=True)
        statement = "UPDATE alerts SET message = json_set(message, '$.clip', NULL) WHERE id = ?"
        self._db.execute(statement, [alert_id])


class Outbox(Table[Delivery]):
    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection, "deliveries", Delivery)

    def next_due(self, channel: str, now: float) -> Delivery | None:
        """What has failed least goes first, so that nothing holds up a new alert."""
        ending = "WHERE channel = ? AND due <= ? ORDER BY attempts, id LIMIT 1"
        return next(iter(self._select(ending, [channel, now])), None)

    def count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM deliveries").fetchone()[0])
