"""A recording is a file that is known by its content. Its path is only where it was last seen."""

import json
import os
import sqlite3
from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal
from zoneinfo import ZoneInfo

from vedette.archive.cameras import Camera, CameraStore
from vedette.archive.rows import upsert
from vedette.core.errors import UsageError
from vedette.core.spans import Gap, Span
from vedette.video.files import Content
from vedette.video.origin import TimeSource

# Who read it: `scan`, or `watch` from another recorder's folder or from a stream.
Source = Literal["scan", "folder", "stream"]
COLUMNS = (
    "id, path, camera_id, size, fingerprint, body, modified_ns, recorded_time, time_source, "
    "identity, source, read_with, versions, detector, state, scanned_s, gaps, notes, refusal, "
    "arrived, first_stamp_s, is_retired"
)
MANY = 200
IS_ANNOTATED = "({})".format(
    " OR ".join(
        f"EXISTS (SELECT 1 FROM {table} WHERE recording_id = recordings.id)"
        for table in ("annotations", "sightings", "erasures")
    )
)
IS_UNUSED = (
    f"is_retired AND NOT {IS_ANNOTATED} "
    "AND NOT EXISTS (SELECT 1 FROM alerts WHERE recording_id = recordings.id)"
)


@dataclass(frozen=True)
class StoredRecording:
    """`recorded_time` is the file's start, or its end where it is only a modification time.

    A retired one has no results, and is listed nowhere. It only keeps its annotations and erasures
    for the day that its content turns up again.
    """

    path: Path
    camera: Camera
    content: Content
    modified_ns: int
    recorded_time: datetime
    time_source: TimeSource
    identity: str = ""  # Goes into its incidents' ids, so it stays as the file grows.
    source: Source = "scan"
    read_with: str = ""  # The settings that shaped its moments.
    versions: Mapping[str, str] = field(default_factory=dict)  # Of each stage that it has had.
    detector: str = ""  # Empty if people were not tracked.
    state: Literal["waiting", "done", "refused"] = "waiting"
    scanned_s: float = 0.0
    active: tuple[Span, ...] = ()
    gaps: tuple[Gap, ...] = ()
    unjudged: tuple[Gap, ...] = ()  # What was read, but is too poor for some kinds.
    notes: tuple[str, ...] = ()
    refusal: str | None = None
    arrived: float | None = None  # If it was watched: its start by this machine's clock.
    first_stamp_s: float | None = None  # The stamp of second 0, once anything has been cut out.
    is_retired: bool = False
    id: int = 0  # Until it is stored.

    @property
    def is_own(self) -> bool:
        """Whether `watch` recorded it into the archive, which may therefore change or delete it."""
        return self.source == "stream"

    @property
    def clock_error_s(self) -> float:
        """A time that this machine gave is no matter of the camera's clock."""
        return 0.0 if self.time_source == "arrival" else self.camera.clock_error_s

    @property
    def recorded_start(self) -> datetime | None:
        """The start by the camera's own clock. A modification time is too unsure to count."""
        return None if self.time_source == "modified" else self._utc

    @property
    def start(self) -> float:
        """The true start, as a Unix time."""
        return self.wall_time().timestamp()

    @property
    def is_time_ambiguous(self) -> bool:
        """Whether its local start falls in the hour that summer time skips or repeats."""
        local = self.recorded_time.replace(tzinfo=ZoneInfo(self.camera.zone))
        is_naive = self.recorded_time.tzinfo is None
        return is_naive and local.utcoffset() != local.replace(fold=1).utcoffset()

    def wall_time(self, offset_s: float = 0.0) -> datetime:
        """The true time `offset_s` into the file, in the camera's zone."""
        if self.time_source == "modified":
            offset_s -= self.scanned_s
        # Adding in UTC keeps a file that spans a change to summer time right.
        time = self._utc + timedelta(seconds=offset_s - self.clock_error_s)
        return time.astimezone(ZoneInfo(self.camera.zone))

    def unread(self) -> "StoredRecording":
        """As it is before any of it has been read."""
        nothing: Any = dict.fromkeys(["active", "gaps", "unjudged", "notes"], ())
        return replace(self, state="waiting", scanned_s=0.0, refusal=None, **nothing)

    @property
    def _utc(self) -> datetime:
        zone = self.recorded_time.tzinfo or ZoneInfo(self.camera.zone)
        return self.recorded_time.replace(tzinfo=zone).astimezone(UTC)


class RecordingStore:
    """A path inside the archive is stored relative to it, so that the archive can be moved."""

    def __init__(self, connection: sqlite3.Connection, folder: Path, cameras: CameraStore) -> None:
        self._db, self._folder, self._cameras = connection, folder, cameras

    def all(self, camera_id: int | None = None, details: bool = True) -> list[StoredRecording]:
        """Without `details`, their spans of activity are left out, which is much quicker."""
        where = "NOT is_retired AND (?1 IS NULL OR camera_id = ?1)"
        return self._select(where, camera_id, details)

    def get(self, recording_id: int) -> StoredRecording:
        if (record := self.get_any(recording_id)).is_retired:
            raise UsageError(f"recording {recording_id} has been overwritten, or has expired")
        return record

    def get_any(self, recording_id: int) -> StoredRecording:
        """Even a retired one."""
        for record in self._select("id = ?", recording_id if abs(recording_id) < 2**63 else 0):
            return record
        raise UsageError(f"there is no recording {recording_id}")

    def has(self, recording_id: int | None, or_retired: bool = False) -> bool:
        found = self._select("id = ?", recording_id, details=False)
        return any(or_retired or not record.is_retired for record in found)

    def at(self, path: Path) -> StoredRecording | None:
        # Format 5 stored every path whole.
        forms = dict.fromkeys([self._packed(path), os.fsencode(path)])
        found = (r for each in forms for r in self._select("NOT is_retired AND path = ?", each))
        return next(found, None)

    def at_paths(self, paths: Sequence[Path]) -> dict[Path, StoredRecording]:
        """For many paths, reading every recording is quicker than asking for each."""
        if len(paths) < MANY:
            return {path: record for path in paths if (record := self.at(path))}
        wanted = set(paths)
        return {record.path: record for record in self.all() if record.path in wanted}

    def with_content(self, content: Content, only_annotated: bool = False) -> list[StoredRecording]:
        """Retired ones too."""
        where = "fingerprint = ?" + f" AND {IS_ANNOTATED}" * only_annotated
        return self._select(where, content.fingerprint)

    def retired(self, camera_id: int | None = None) -> list[StoredRecording]:
        return self._select("is_retired AND (?1 IS NULL OR camera_id = ?1)", camera_id)

    def annotated(self) -> list[StoredRecording]:
        """Those of which users have said or erased anything, retired ones too."""
        return self._select(f"{IS_ANNOTATED} AND ?", True, details=False)

    def cameras_by_id(self) -> list[tuple[int, str]]:
        """Each recording's id, with its camera's name."""
        query = "SELECT r.id, name FROM recordings r JOIN cameras c ON c.id = camera_id ORDER BY 1"
        return self._db.execute(query).fetchall()

    def save(self, recording: StoredRecording) -> StoredRecording:
        """Add or update a recording, and return it with its id."""
        row = vars(recording) | recording.content._asdict()
        del row["content"]
        row |= {
            "id": recording.id or None,
            "camera_id": row.pop("camera").id,
            "path": self._packed(recording.path),
            "recorded_time": recording.recorded_time.isoformat(),
            "versions": json.dumps(recording.versions, sort_keys=True),
            "active": json.dumps(recording.active),
            "gaps": json.dumps([astuple(gap) for gap in recording.gaps]),
            "unjudged": json.dumps([astuple(gap) for gap in recording.unjudged]),
            "notes": json.dumps(recording.notes),
        }
        return replace(recording, id=upsert(self._db, "recordings", row))

    def clear_results(self, recording_id: int) -> None:
        """A track that also has a part in another recording keeps that part."""
        for table in (
            "crops",
            "paths",
            "blocks",
            "stills",
            "waiting_scenes",
            "incidents",
            "ranked",
        ):
            self._db.execute(f"DELETE FROM {table} WHERE recording_id = ?", [recording_id])

    def retire(self, recording: StoredRecording) -> None:
        """Drop its results, and itself too unless it has annotations, erasures or alerts."""
        self.clear_results(recording.id)
        self.save(replace(recording, active=(), unjudged=(), is_retired=True))
        self._db.execute(f"DELETE FROM recordings WHERE id = ? AND {IS_UNUSED}", [recording.id])

    def remove_unused(self) -> None:
        """The retired ones that were kept only for alerts which have since gone."""
        self._db.execute(f"DELETE FROM recordings WHERE {IS_UNUSED}")

    def remove(self, recording_id: int) -> None:
        """With all that was said of it. This is only for footage that is gone for good."""
        self._db.execute("DELETE FROM recordings WHERE id = ?", [recording_id])

    def _packed(self, path: Path) -> bytes:
        return os.fsencode(path).removeprefix(os.fsencode(self._folder) + os.fsencode(os.sep))

    def _select(self, where: str, value: object, details: bool = True) -> list[StoredRecording]:
        spans = "active, unjudged" if details else "'[]' AS active, '[]' AS unjudged"
        query = f"SELECT {COLUMNS}, {spans} FROM recordings WHERE {where} ORDER BY id"
        cursor = self._db.execute(query, [value])
        names, cameras = [each[0] for each in cursor.description], dict[int, Camera]()
        records = []
        for values in cursor.fetchall():
            row = dict(zip(names, values, strict=True))
            row["path"] = self._folder / os.fsdecode(row["path"])
            if (camera_id := row.pop("camera_id")) not in cameras:
                cameras[camera_id] = self._cameras.get(camera_id)
            row["camera"] = cameras[camera_id]
            row["content"] = Content(row.pop("size"), row.pop("fingerprint"), row.pop("body"))
            row["recorded_time"] = datetime.fromisoformat(row["recorded_time"])
            row["versions"] = _parsed(row["versions"])
            row["active"] = tuple(map(tuple, _listed(row["active"])))
            for name in ("gaps", "unjudged"):
                row[name] = tuple(Gap(*gap) for gap in _listed(row[name]))
            row["notes"] = tuple(_listed(row["notes"]))
            records.append(StoredRecording(**row))
        return records


_parsed = lru_cache(64)(json.loads)  # Nearly all recordings have the same versions.


def _listed(text: str) -> Any:
    return () if text == "[]" else json.loads(text)  # Most are empty, and parsing is slow.
