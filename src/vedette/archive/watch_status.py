"""How `watch` is doing, as it last said."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from time import time
from typing import Literal

from vedette.archive.store import archive_folder
from vedette.core.files import PathLike, replace_file
from vedette.core.jsonable import to_json

FILE = "watch.json"
STALE_S = 6.0

State = Literal["starting", "ok", "down", "frozen", "covered", "behind", "failing"]


@dataclass(frozen=True)
class CameraStatus:
    """`kinds` holds the threshold of each kind that alerts. `recording` is the one being read."""

    name: str
    state: State
    reason: str
    trial: bool
    kinds: dict[str, float]
    recording: int | None
    lag_s: float
    watched_s: float
    shed_s: float
    alerts: int
    id: int = 0


@dataclass(frozen=True)
class WatchStatus:
    """`time` is when it was last heard from, as a Unix time. `problems` are its own."""

    running: bool
    time: float
    cameras: list[CameraStatus]
    undelivered: int
    problems: list[str]

    def as_of_now(self) -> "WatchStatus":
        """One that has not been heard from lately is not running."""
        return replace(self, running=self.running and time() - self.time < STALE_S)

    @property
    def is_healthy(self) -> bool:
        return self.running and not self.problems and all(c.state == "ok" for c in self.cameras)


def watch_status(*, archive: PathLike | None = None) -> WatchStatus | None:
    """None if `watch` has never run on this archive."""
    try:
        plain = json.loads((archive_folder(archive) / FILE).read_bytes())
        status = WatchStatus(**plain | {"cameras": [CameraStatus(**c) for c in plain["cameras"]]})
    except (FileNotFoundError, ValueError):
        return None
    return status.as_of_now()


def save_status(archive: Path, status: WatchStatus) -> None:
    replace_file(archive / FILE, to_json(status).encode())
