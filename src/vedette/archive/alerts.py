"""What `watch` raised, what it still has to deliver, and when each camera was blind."""

import sqlite3
from dataclasses import dataclass

from vedette.archive.rows import Table


@dataclass(frozen=True)
class StoredAlert:
    """`message` is the JSON that is sent, frozen when it was raised. Times are Unix times."""

    id: str
    camera: str
    kind: str
    start: float
    end: float
    raised: float
    message: str
    jpeg: bytes = b""
    trial: bool = False
    acknowledged: float | None = None
    repeats: int = 0


@dataclass(frozen=True)
class Delivery:
    alert_id: str
    channel: str
    due: float = 0.0
    attempts: int = 0
    id: int | None = None


@dataclass(frozen=True)
class Outage:
    """A time in which a camera was blind. It has no `end` while it lasts."""

    camera: str
    cause: str
    start: float
    end: float | None = None
    id: int | None = None


class AlertStore(Table[StoredAlert]):
    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection, "alerts", StoredAlert)

    def latest(self, limit: int | None, camera: str | None = None) -> list[StoredAlert]:
        ending = "WHERE ?1 IS NULL OR camera = ?1 ORDER BY raised DESC LIMIT ?2"
        return self._select(ending, [camera, limit or -1])

    def between(self, camera: str, start: float, end: float) -> list[StoredAlert]:
        return self._select("WHERE camera = ? AND end >= ? AND start <= ?", [camera, start, end])

    def outlines(self) -> list[StoredAlert]:
        """All of them, without their messages and pictures."""
        rows = self._db.execute("SELECT id, camera, kind, start, end, raised, '' FROM alerts")
        return [StoredAlert(*row) for row in rows]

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


class Outbox(Table[Delivery]):
    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection, "deliveries", Delivery)

    def next_due(self, channel: str, now: float) -> Delivery | None:
        """What has failed least goes first, so that nothing holds up a new alert."""
        ending = "WHERE channel = ? AND due <= ? ORDER BY attempts, id LIMIT 1"
        return next(iter(self._select(ending, [channel, now])), None)

    def count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM deliveries").fetchone()[0])
