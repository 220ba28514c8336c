"""What was read and what was not, so that "nothing found" never means "not read"."""

import math
import os
from bisect import bisect
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import groupby
from pathlib import Path
from typing import Literal

from vedette.archive.annotations import Erasure
from vedette.archive.recordings import LIVE, Camera, StoredRecording
from vedette.archive.store import Archive, open_archive
from vedette.archive.watch_status import watch_status
from vedette.core.files import PathLike
from vedette.core.spans import Gap, Span, merge_gaps
from vedette.events.actions import action_models
from vedette.ingest.registry import is_read_as_wanted
from vedette.perception.reading import MAX_BREAK_S
from vedette.review.cameras import in_time_order, matching_cameras
from vedette.video.origin import TimeSource

FORGOTTEN = "forgotten"
Status = Literal["complete", "partial", "refused"]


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


def coverage(*, archive: PathLike | None = None, camera: str | None = None) -> list[Coverage]:
    """Every recording in the archive, by camera and time."""
    with open_archive(archive) as store, store.transaction(write=False):
        entries = coverage_of(store)
        if camera is None:
            return entries
        wanted = matching_cameras(camera, store.cameras())
        return [entry for entry in entries if entry.camera in wanted]


def coverage_of(store: Archive) -> list[Coverage]:
    cameras = store.cameras()
    entries = []
    forgotten = defaultdict(list)
    for order in store.forgotten.find():
        forgotten[order.recording_id].append(order)
    unnamed = defaultdict(list)
    for digest, model in action_models(store).items():
        for recording_id in store.actions.waiting(digest):
            cause = f"the model {model.name} has not named its actions; run the scan again"
            unnamed[recording_id].append(Gap(0.0, None, cause))
    status = watch_status(archive=store.folder)
    being_read = {c.recording for c in status.cameras} if status and status.running else set()
    ordered = in_time_order(store.recordings(), cameras)
    blind, unseen = _blind_spells(store, ordered, cameras)
    covered_until: dict[str, float] = {}
    for record in ordered:
        missing_s = 0.0
        if record.id in being_read:
            record = replace(record, state="done", notes=(*record.notes, "it is being watched"))
        if record.is_live and not record.path.exists():
            unnamed[record.id] = []  # No scan could mend it.
        if start := record.recorded_start(cameras[record.camera]):
            last_end = covered_until.pop(record.camera, start.timestamp())
            if start.timestamp() - last_end > MAX_BREAK_S:
                missing_s = start.timestamp() - last_end
            if record.state == "done":  # Otherwise its length is unknown, and it says so itself.
                covered_until[record.camera] = max(last_end, start.timestamp() + record.scanned_s)
        record = replace(record, gaps=(*record.gaps, *unnamed[record.id], *blind[record.id]))
        entries.append(_entry(record, cameras[record.camera], missing_s, forgotten[record.id]))
    return entries + [_entry(record, cameras[record.camera], 0.0, []) for record in unseen]


def _blind_spells(
    store: Archive, ordered: list[StoredRecording], cameras: dict[str, Camera]
) -> tuple[dict[int, list[Gap]], list[StoredRecording]]:
    """Each is a gap in the recordings that it lies in or follows, or else stands by itself."""
    gaps: dict[int, list[Gap]] = defaultdict(list)
    alone = []
    for name, outages in groupby(
        sorted(store.outages.find(), key=lambda s: s.camera), lambda s: s.camera
    ):
        starts = sorted(
            (r.wall_time(cameras[name]).timestamp(), r.id) for r in ordered if r.camera == name
        )
        for outage in outages:
            first, last = (
                bisect(starts, (time, 0)) for time in (outage.start, outage.end or math.inf)
            )
            for start, recording_id in starts[first - 1 : last] if first else ():
                end_s = outage.end and round(outage.end - start, 2)
                gaps[recording_id].append(
                    Gap(round(max(outage.start - start, 0), 2), end_s, outage.cause)
                )
            if not first:
                began = datetime.fromtimestamp(outage.start, UTC)
                record = StoredRecording(
                    store.folder / "live", name, 0, 0, "", began, "arrival", LIVE
                )
                alone.append(replace(record, state="refused", refusal=outage.cause))
    return gaps, alone


def _entry(
    record: StoredRecording, camera: Camera, missing_before_s: float, forgotten: list[Erasure]
) -> Coverage:
    gaps, notes = list(record.gaps), list(record.notes)
    for order in forgotten:
        cause = FORGOTTEN if order.path is None else "one person or vehicle was forgotten"
        start_s, end_s = max(order.start_s, 0), min(order.end_s, record.scanned_s)
        gaps += merge_gaps([Gap(start_s, end_s, cause)] * (start_s < end_s))
    if record.state == "waiting":
        gaps.append(Gap(round(record.scanned_s, 2), None, "not scanned yet; run the scan again"))
    elif record.state == "done" and not is_read_as_wanted(record, camera):
        cause = "read with other settings or another model; run the scan again"
        gaps.append(Gap(0.0, round(record.scanned_s, 2), cause))
    if record.is_time_ambiguous(camera):
        notes.append("it starts in the hour that a clock change skips or repeats")
    if not record.is_live and not os.path.lexists(record.path):
        notes.append("the file is no longer there; if it moved, scan its new folder")
    is_refused = record.state == "refused"
    return Coverage(
        recording=record.id,
        file=record.path,
        camera=camera.name,
        status="refused" if is_refused else "partial" if gaps else "complete",
        duration_s=None if is_refused else round(record.scanned_s, 2),
        active_s=round(sum(end - start for start, end in record.active), 2),
        gaps=gaps,
        reason=record.refusal or "; ".join(dict.fromkeys(gap.cause for gap in gaps)) or None,
        start=record.wall_time(camera),
        time_source=record.time_source,
        missing_before_s=round(missing_before_s, 2),
        active=list(record.active),
        notes=notes,
        people=bool(record.detector),
    )
