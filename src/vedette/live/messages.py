"""What an alert says. Its fields are those of an incident, and a few more."""

import base64
import hashlib
import json
import time
from dataclasses import fields
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from vedette.archive.alerts import StoredAlert
from vedette.archive.recordings import Camera
from vedette.core.jsonable import to_json
from vedette.events.incidents import Incident

TEST = "test"


def alert_id(camera: str, kind: str, start: float) -> str:
    return hashlib.sha256(repr([camera, kind, start]).encode()).hexdigest()[:12]


def make_alert(
    camera: Camera,
    kind: str,
    start: float,
    end: float,
    is_trial: bool,
    jpeg: bytes = b"",
    **facts: Any,
) -> StoredAlert:
    first, last = (datetime.fromtimestamp(t, ZoneInfo(camera.zone)) for t in (start, end))
    message = dict.fromkeys([*(field.name for field in fields(Incident)), "clip", "reason"])
    message |= {"id": alert_id(camera.name, kind, start), "kind": kind, "camera": camera.name}
    message |= {"start": first, "end": last, "score": 1.0, "alert": True, "files": [], "tracks": []}
    message |= facts
    text = to_json(message)
    return StoredAlert(
        str(message["id"]), camera.name, kind, start, end, time.time(), text, jpeg, is_trial
    )


def as_sent(alert: StoredAlert) -> dict[str, Any]:
    picture = base64.b64encode(alert.jpeg).decode() or None
    return dict(json.loads(alert.message), repeat=alert.repeats, thumbnail_base64=picture)
