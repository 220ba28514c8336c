"""What an alert says. Its fields are those of an incident, and a few more."""

import base64
import hashlib
import time
from dataclasses import fields
from datetime import datetime
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from vedette.archive.alerts import StoredAlert, pack_message, unpack_message
from vedette.archive.cameras import Camera
from vedette.archive.incidents import StoredIncident
from vedette.core.jsonable import to_json
from vedette.events.incidents import Incident

TEST = "test"

Message = dict[str, Any]


def incident_alert(
    archive: Path, found: StoredIncident, shown: Incident, jpeg: bytes, clip: Path | None
) -> StoredAlert:
    """It has the id that the incident has in a list, for as long as its best moment stays."""
    message = pack_message(vars(shown) | {"clip": clip, "reason": None}, archive)
    return StoredAlert(
        id=found.id,
        camera_id=found.camera_id,
        kind=found.kind,
        start=found.start,
        end=found.end,
        raised=time.time(),
        message=message,
        jpeg=jpeg,
        recording_id=found.recording_id or None,
        start_s=found.start_s,
    )


def notice(camera: Camera, kind: str, start: float, reason: str | None) -> StoredAlert:
    """An alert about the camera itself, or a test."""
    now, alert_id = time.time(), hashlib.sha256(repr([camera.id, kind, start]).encode()).hexdigest()
    first, last = (datetime.fromtimestamp(t, ZoneInfo(camera.zone)) for t in (start, now))
    message: Message = dict.fromkeys([*(field.name for field in fields(Incident)), "clip"])
    message |= {"id": alert_id[:12], "kind": kind, "camera": camera.name, "reason": reason}
    message |= {"start": first, "end": last, "score": 1.0, "alert": True, "why": reason}
    message |= {"files": [], "tracks": [], "also": []}
    return StoredAlert(message["id"], camera.id, kind, start, now, now, to_json(message))


def as_sent(alert: StoredAlert, archive: Path) -> Message:
    picture = base64.b64encode(alert.jpeg).decode() or None
    return dict(
        unpack_message(alert.message, archive), repeat=alert.repeats, thumbnail_base64=picture
    )
