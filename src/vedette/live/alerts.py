"""The alerts that `watch` raised."""

import json
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from vedette.archive.alerts import StoredAlert
from vedette.archive.selection import check_limit
from vedette.archive.store import Archive, open_archive
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.review.cameras import matching_cameras

CLIPS = "clips"


@dataclass(frozen=True)
class Alert:
    """`message` is what was sent. `undelivered` names the channels that have yet to take it."""

    id: str
    kind: str
    camera: str
    start: datetime
    trial: bool
    acknowledged: datetime | None
    undelivered: list[str]
    message: dict[str, Any]


def alerts(
    *, archive: PathLike | None = None, camera: str | None = None, limit: int | None = None
) -> list[Alert]:
    """Newest first."""
    check_limit(limit)
    with open_archive(archive) as store, store.transaction(write=False):
        names: list[str | None] = [*matching_cameras(camera, store.cameras())] if camera else [None]
        found = [each for name in names for each in store.alerts.latest(limit, name)]
        found.sort(key=lambda each: -each.raised)
        return [_describe(store, each) for each in found[:limit]]


def acknowledge(alert_id: str, *, archive: PathLike | None = None) -> None:
    """Stop an alert from repeating; `all` stops every one."""
    with open_archive(archive) as store:
        if alert_id != "all" and not store.alerts.find(id=alert_id):
            raise UsageError(f"no alert has the id {alert_id!r}")
        store.alerts.acknowledge(None if alert_id == "all" else alert_id, time.time())
        store.log_access("acknowledge", alert=alert_id)


def clip_of(archive: Path, alert_id: str) -> Path | None:
    clips = (archive / CLIPS / f"{alert_id}{suffix}" for suffix in (".mp4", ".mkv"))
    return next((clip for clip in clips if clip.exists()), None)


def remove_alert(store: Archive, alert: StoredAlert) -> None:
    store.alerts.remove([alert.id])
    if clip := clip_of(store.folder, alert.id):
        clip.unlink()
    (store.folder / "thumbnails" / f"{alert.id}.jpg").unlink(missing_ok=True)


def _describe(store: Archive, alert: StoredAlert) -> Alert:
    message = json.loads(alert.message)
    if alert.jpeg:
        store.thumbnail(alert.id, alert.jpeg)
    start = datetime.fromisoformat(message["start"])
    seen = datetime.fromtimestamp(alert.acknowledged, start.tzinfo) if alert.acknowledged else None
    waiting = [delivery.channel for delivery in store.outbox.find(alert_id=alert.id)]
    return Alert(
        alert.id, alert.kind, alert.camera, start, bool(alert.trial), seen, waiting, message
    )
