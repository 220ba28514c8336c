"""What was read and what was not, so that "nothing found" never means "not read"."""

import math
import os
from bisect import bisect
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from vedette.archive import Archive, read_archive
from vedette.archive.annotations import Erasure
from vedette.archive.recordings import StoredRecording
from vedette.archive.timelines import in_time_order
from vedette.archive.watch_status import watch_status
from vedette.core.files import PathLike
from vedette.core.spans import Gap, Span, merge_gaps
from vedette.events.actions import action_models
from vedette.ingest.registry import LIVE
from vedette.ingest.stages import missing_verifiers, needs_reading
from vedette.perception.reading import MAX_BREAK_S
from vedette.perception.visibility import HIDDEN_KINDS, TOO_SMALL
from vedette.video.files import Content
from vedette.video.origin import TimeSource

REPLACED = (
    "it replaced other footage, whose verdicts and marks apply again if that is scanned elsewhere"
)
FORGOTTEN = "forgotten"
Status = Literal["complete", "partial", "refused"]


@dataclass(frozen=True)
class Unjudged:
    """A stretch that was read, but in which these kinds may be missed; with None, any kind."""

    start_s: float
    end_s: float
    kinds: tuple[str, ...] | None
    cause: str


@dataclass(frozen=True)
class Coverage:
    """One recording. `missing_before_s` is the time without footage since the file before.

    `people` says whether people and vehicles were tracked in it.
    """

    recording: int
    file: Path
    camera: str
    status: Status
    duration_s: float | None
    active_s: float
    gaps: list[Gap]
    reason: str | None
    start: datetime
    time_source: TimeSource
    missing_before_s: float
    active: list[Span]
    notes: list[str]
    people: bool
    unjudged: list[Unjudged] = field(default_factory=list)

    @property
    def is_poor(self) -> bool:
        """Whether it is too dark or slow. Nearly every camera sees something small move."""
        return any(each.cause != TOO_SMALL for each in self.unjudged)


def coverage(*, archive: PathLike | None = None, camera: str | None = None) -> list[Coverage]:
    """Every recording in the archive, by camera and time."""
    with read_archive(archive) as store, store.transaction(write=False):
        entries = coverage_of(store)
        if camera is None:
            return entries
        wanted = {each.name for each in store.cameras.matching(camera)}
        return [entry for entry in entries if entry.camera in wanted]


def coverage_of(store: Archive) -> list[Coverage]:
    entries = []
    erasures = defaultdict(list)
    for erasure in store.erasures.find():
        erasures[erasure.recording_id].append(erasure)
    unnamed = defaultdict(list)
    for name, model in action_models(store.folder).items():
        for recording_id in store.opinions.waiting(name):
            cause = f"the model {model.name} has not named its actions; run the scan again"
            unnamed[recording_id].append(Gap(0.0, None, cause))
    judged = {each.recording_id for each in store.annotations.find()}
    replaced = {r.path for r in store.recordings.retired() if r.id in judged}
    status = watch_status(archive=store.folder)
    being_read = {c.recording for c in status.cameras} if status and status.running else set()
    ordered = in_time_order(store.recordings.all())
    blind, unseen = _outages(store, ordered)
    covered_until: dict[int, float] = {}
    for record in ordered:
        missing_s = 0.0
        if record.id in being_read:
            record = replace(record, state="done", notes=(*record.notes, "it is being watched"))
        if record.path in replaced:
            record = replace(record, notes=(*record.notes, REPLACED))
        if start := record.recorded_start:
            last_end = covered_until.pop(record.camera.id, start.timestamp())
            if start.timestamp() - last_end > MAX_BREAK_S:
                missing_s = start.timestamp() - last_end
            if record.state == "done":  # Otherwise its length is unknown, and it says so itself.
                covered_until[record.camera.id] = max(
                    last_end, start.timestamp() + record.scanned_s
                )
        # No scan could mend what is lacking of video that has been deleted.
        lacking = (
            []
            if record.is_own and not record.path.exists()
            else unnamed[record.id] + _outdated(record)
        )
        if lacking or blind[record.id]:
            record = replace(record, gaps=(*record.gaps, *lacking, *blind[record.id]))
        entries.append(_entry(record, missing_s, erasures[record.id]))
    return entries + [_entry(record, 0.0, []) for record in unseen]


def _outdated(record: StoredRecording) -> list[Gap]:
    if record.state != "done":
        return []
    if needs_reading(record):
        cause = "read with other settings or another model"
    elif names := ", ".join(each.name for each in missing_verifiers(record)):
        cause = f"not yet verified by the present {names}"
    else:
        return []
    return [Gap(0.0, round(record.scanned_s, 2), f"{cause}; run the scan again")]


def _outages(
    store: Archive, ordered: list[StoredRecording]
) -> tuple[dict[int, list[Gap]], list[StoredRecording]]:
    """Each is a gap in the watched recordings that it lies in or follows, or else stands by itself.

    Both are placed by this machine's clock, so no change to a camera's moves one onto the other.
    """
    watched = defaultdict(list)
    for record in ordered:
        if record.source != "scan" or record.arrived:
            watched[record.camera.id].append((record.arrived or record.start, record.id))
    for starts in watched.values():
        starts.sort()
    gaps: dict[int, list[Gap]] = defaultdict(list)
    alone = []
    for outage in store.outages.find():
        starts = watched[outage.camera_id]
        first, last = (bisect(starts, (time, 0)) for time in (outage.start, outage.end or math.inf))
        for start, recording_id in starts[first - 1 : last] if first else ():
            end_s = outage.end and round(outage.end - start, 2)
            start_s = round(max(outage.start - start, 0), 2)
            gaps[recording_id].append(Gap(start_s, end_s, outage.cause))
        if not first:
            began, camera = (
                datetime.fromtimestamp(outage.start, UTC),
                store.cameras.get(outage.camera_id),
            )
            record = StoredRecording(store.folder / LIVE, camera, Content(), 0, began, "arrival")
            alone.append(replace(record, source="stream", state="refused", refusal=outage.cause))
    return gaps, alone


def _entry(record: StoredRecording, missing_before_s: float, erasures: list[Erasure]) -> Coverage:
    gaps, notes = list(record.gaps), list(record.notes)
    for erasure in erasures:
        cause = FORGOTTEN if erasure.path is None else "one person or vehicle was forgotten"
        start_s, end_s = max(erasure.start_s, 0), min(erasure.end_s, record.scanned_s)
        gaps += merge_gaps([Gap(start_s, end_s, cause)] * (start_s < end_s))
    if record.state == "waiting":
        gaps.append(Gap(round(record.scanned_s, 2), None, "not scanned yet; run the scan again"))
    if record.is_time_ambiguous:
        notes.append("it starts in the hour that a clock change skips or repeats")
    if not record.is_own and not os.path.lexists(record.path):
        notes.append("the file is no longer there; if it moved, scan its new folder")
    is_refused = record.state == "refused"
    return Coverage(
        recording=record.id,
        file=record.path,
        camera=record.camera.name,
        status="refused" if is_refused else "partial" if gaps else "complete",
        duration_s=None if is_refused else round(record.scanned_s, 2),
        active_s=round(sum(end - start for start, end in record.active), 2),
        gaps=gaps,
        reason=record.refusal or "; ".join(dict.fromkeys(gap.cause for gap in gaps)) or None,
        start=record.wall_time(),
        time_source=record.time_source,
        missing_before_s=round(missing_before_s, 2),
        active=list(record.active),
        notes=notes,
        people=bool(record.detector),
        unjudged=[
            Unjudged(gap.start_s, gap.end_s or 0.0, HIDDEN_KINDS[gap.cause], gap.cause)
            for gap in record.unjudged
        ],
    )
