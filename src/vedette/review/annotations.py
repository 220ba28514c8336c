"""Record what users say: verdicts on incidents, and spans that they mark and name."""

import math
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from vedette.archive.annotations import Annotation, Verdict
from vedette.archive.incidents import StoredIncident
from vedette.archive.selection import Selection
from vedette.archive.store import Archive, open_archive
from vedette.core.boxes import WHOLE_PICTURE
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.tables import check_name, label_name
from vedette.events.teaching import verdict_on

MAX_MARK_S = 3600


@dataclass(frozen=True)
class Mark:
    """A span that a user named. Seconds count from the start of `file`."""

    id: int
    kind: str
    camera: str
    recording: int
    file: Path
    start_s: float
    end_s: float
    start: datetime
    end: datetime


def find_candidate(store: Archive, incident_id: str) -> StoredIncident:
    for candidate in store.candidates.find(id=incident_id):
        return candidate
    raise UsageError(f"no incident has the id {incident_id!r}; list the incidents again")


def judge(incident_id: str, verdict: Verdict | None, *, archive: PathLike | None = None) -> None:
    """Confirm or reject an incident, or with None take the verdict back."""
    if verdict not in (None, "confirmed", "rejected"):
        raise UsageError(f"a verdict is confirmed or rejected, not {verdict!r}")
    with open_archive(archive) as store, store.transaction():
        found = find_candidate(store, incident_id)
        store.notes.remove(
            n.id for n in store.notes.find(kind=found.kind) if verdict_on(found, [n])
        )
        if verdict:
            times_s = (t - found.peak_offset_s for t in (found.start_s, found.peak_s, found.end_s))
            start_s, peak_s, end_s = times_s
            recording_id = found.peak_recording_id
            store.notes.add(
                Annotation(recording_id, found.kind, verdict, start_s, peak_s, end_s, found.box)
            )
        notes = store.notes.find(kind=found.kind)
        for recording_id in {found.recording_id, found.peak_recording_id}:
            for each in store.candidates.find(recording_id=recording_id, kind=found.kind):
                store.candidates.set_verdict(each.id, verdict_on(each, notes))


def mark(
    recording: int, start_s: float, end_s: float, kind: str, *, archive: PathLike | None = None
) -> Mark:
    """Name a span. It teaches the kind of that name, or makes one; `normal` only labels it."""
    kind = label_name(check_name(kind, "a kind"))
    with open_archive(archive) as store, store.transaction():
        length_s = store.recording(recording).scanned_s
        if not (math.isfinite(end_s) and 0 <= start_s < min(end_s, length_s)):
            raise UsageError(f"a span must start before its end, within the {length_s:.1f} s read")
        if (end_s := min(end_s, length_s)) - start_s > MAX_MARK_S:
            raise UsageError(f"a span may last at most {MAX_MARK_S} s")
        note = Annotation(
            recording, kind, "marked", start_s, (start_s + end_s) / 2, end_s, WHOLE_PICTURE
        )
        return _described(Selection(store), store.notes.find(id=store.notes.add(note))[0])


def unmark(mark_id: int, *, archive: PathLike | None = None) -> None:
    with open_archive(archive) as store, store.transaction():
        if not store.notes.remove(note.id for note in store.notes.find(id=mark_id, says="marked")):
            raise UsageError(f"there is no mark {mark_id}")


def marks(*, archive: PathLike | None = None) -> list[Mark]:
    with open_archive(archive) as store, store.transaction(write=False):
        chosen = Selection(store)
        return [_described(chosen, note) for note in store.notes.find(says="marked")]


def _described(chosen: Selection, note: Annotation) -> Mark:
    record = chosen.recording(note.recording_id)
    start, end = (
        record.wall_time(chosen.cameras[record.camera], t) for t in (note.start_s, note.end_s)
    )
    span = note.start_s, note.end_s
    return Mark(note.id or 0, note.kind, record.camera, record.id, record.path, *span, start, end)
