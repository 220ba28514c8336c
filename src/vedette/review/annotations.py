"""Record what users say: verdicts on incidents, and spans that they mark and name."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from vedette.archive import Archive, open_archive, read_archive
from vedette.archive.annotations import Annotation, Verdict
from vedette.archive.erasures import erased_spans
from vedette.archive.incidents import StoredIncident
from vedette.archive.recordings import StoredRecording
from vedette.core.boxes import WHOLE_PICTURE
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.tables import check_name, label_name
from vedette.events.incidents import rank_if_unknown
from vedette.events.teaching import verdict_on
from vedette.perception.windows import WINDOW_S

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


def judge(incident_id: str, verdict: Verdict | None, *, archive: PathLike | None = None) -> None:
    """Confirm or reject an incident, or with None take the verdict back."""
    if verdict not in (None, "confirmed", "rejected"):
        raise UsageError(f"a verdict is confirmed or rejected, not {verdict!r}")
    with open_archive(archive) as store:
        rank_if_unknown(store, [incident_id])
        with store.transaction():
            if not (found := next(iter(store.incidents.find(id=incident_id)), None)):
                raise UsageError(
                    f"no incident has the id {incident_id!r}; list the incidents again"
                )
            new = list(_annotations_of(store, found, verdict or "rejected"))
            for part in new:
                earlier = store.annotations.find(recording_id=part.recording_id, kind=found.kind)
                store.annotations.remove(e.id for e in earlier if _is_about(e, part, found))
            store.annotations.add_all(new if verdict else ())
            said = store.annotations.find(kind=found.kind)
            for recording_id in {*found.recording_ids, found.peak_recording_id}:
                for each in store.incidents.find(recording_id=recording_id, kind=found.kind):
                    store.incidents.set_verdict(each.id, verdict_on(each, said))


def _annotations_of(store: Archive, found: StoredIncident, says: Verdict) -> Iterator[Annotation]:
    """One for each file, so that no file's fate decides the verdict on another's part."""
    offset_s = 0.0
    for record in map(store.recordings.get, found.recording_ids):
        start_s, peak_s, end_s = (t - offset_s for t in (found.start_s, found.peak_s, found.end_s))
        # A file's first window reaches into the one before, and may peak there.
        start_s, end_s = max(start_s, -WINDOW_S / 2), min(end_s, record.scanned_s)
        if record.id != found.peak_recording_id:  # Only one part is an example to teach with.
            peak_s = end_s + 1 if peak_s > (start_s + end_s) / 2 else start_s - 1
        yield Annotation(record.id, found.kind, says, start_s, peak_s, end_s, found.box)
        offset_s += record.scanned_s


def _is_about(earlier: Annotation, part: Annotation, found: StoredIncident) -> bool:
    """Whether it is the incident's verdict, or the part of that which lies in another file."""
    if earlier.recording_id == found.peak_recording_id or earlier.says == "marked":
        return bool(verdict_on(found, [earlier]))
    is_then = earlier.start_s < part.end_s and part.start_s < earlier.end_s
    return is_then and earlier.box.overlaps(found.reach)


def mark(
    recording: int, start_s: float, end_s: float, kind: str, *, archive: PathLike | None = None
) -> Mark:
    """Name a span. It teaches the kind of that name, or makes one; `normal` only labels it."""
    kind = label_name(check_name(kind, "a kind"))
    with open_archive(archive) as store, store.transaction():
        length_s = (record := store.recordings.get(recording)).scanned_s
        if not (math.isfinite(end_s) and 0 <= start_s < min(end_s, length_s)):
            raise UsageError(f"a span must start before its end, within the {length_s:.1f} s read")
        if (end_s := min(end_s, length_s)) - start_s > MAX_MARK_S:
            raise UsageError(f"a span may last at most {MAX_MARK_S} s")
        for first_s, last_s in erased_spans(store, recording):
            if start_s < last_s and first_s < end_s:
                raise UsageError(
                    f"{max(first_s, 0):.1f} s to {min(last_s, length_s):.1f} s of it has been "
                    "forgotten; mark a span before or after that"
                )
        marked = Annotation(
            recording, kind, "marked", start_s, (start_s + end_s) / 2, end_s, WHOLE_PICTURE
        )
        return _described(record, replace(marked, id=store.annotations.add(marked)))


def unmark(mark_id: int, *, archive: PathLike | None = None) -> None:
    with open_archive(archive) as store, store.transaction():
        if not store.annotations.remove(
            marked.id for marked in store.annotations.find(id=mark_id, says="marked")
        ):
            raise UsageError(f"there is no mark {mark_id}")


def marks(*, archive: PathLike | None = None) -> list[Mark]:
    """Those of footage that has been replaced are left out, until it is scanned again."""
    with read_archive(archive) as store, store.transaction(write=False):
        records = {each.id: each for each in store.recordings.annotated() if not each.is_retired}
        found = store.annotations.find(says="marked")
        return [_described(records[n.recording_id], n) for n in found if n.recording_id in records]


def _described(record: StoredRecording, marked: Annotation) -> Mark:
    span = marked.start_s, marked.end_s
    start, end = map(record.wall_time, span)
    return Mark(
        marked.id or 0, marked.kind, record.camera.name, record.id, record.path, *span, start, end
    )
