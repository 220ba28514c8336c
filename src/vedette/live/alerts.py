"""The alerts that `watch` raised."""

import time
from dataclasses import dataclass
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from vedette.archive import Archive, open_archive, read_archive
from vedette.archive.alerts import StoredAlert, unpack_message
from vedette.archive.selection import check_limit
from vedette.core.errors import UsageError
from vedette.core.files import PathLike


@dataclass(frozen=True)
class Alert:
    """`message` is what was sent. `undelivered` names the channels that have yet to take it.

    `camera`, `start` and `end` follow the camera's name, time zone and clock as they are set now.
    """

    id: str
    kind: str
    camera: str
    start: datetime
    trial: bool
    acknowledged: datetime | None
    undelivered: list[str]
    message: dict[str, Any]
    end: datetime


def alerts(
    *, archive: PathLike | None = None, camera: str | None = None, limit: int | None = None
) -> list[Alert]:
    """Newest first."""
    check_limit(limit)
    with read_archive(archive) as store, store.transaction(write=False):
        ids: list[int | None] = [c.id for c in store.cameras.matching(camera)] if camera else [None]
        found = [each for camera_id in ids for each in store.alerts.latest(limit, camera_id)]
        found.sort(key=lambda each: -each.raised)
        return [_describe(store, each) for each in found[:limit]]


def acknowledge(alert_id: str, *, archive: PathLike | None = None) -> None:
    """Stop an alert from repeating; `all` stops every one."""
    with open_archive(archive) as store:
        if alert_id != "all" and not store.alerts.find(id=alert_id):
            raise UsageError(f"no alert has the id {alert_id!r}")
        store.alerts.acknowledge(None if alert_id == "all" else alert_id, time.time())
        store.log_access("acknowledge", alert=alert_id)


def _describe(store: Archive, alert: StoredAlert) -> Alert:
    message, camera = (
        unpack_message(alert.message, store.folder),
        store.cameras.get(alert.camera_id),
    )
    if alert.jpeg:
        message["thumbnail"] = str(store.thumbnail(alert.id, alert.jpeg))
    time_zone = ZoneInfo(camera.zone)
    start, end = (
        datetime.fromtimestamp(t, time_zone) for t in alert.span(store.recordings.get_any)
    )
    seen = datetime.fromtimestamp(alert.acknowledged, time_zone) if alert.acknowledged else None
    waiting = [delivery.channel for delivery in store.outbox.find(alert_id=alert.id)]
    return Alert(
        alert.id, alert.kind, camera.name, start, bool(alert.trial), seen, waiting, message, end
    )
