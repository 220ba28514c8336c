"""Erase what the archive holds of some footage, for good. Users' own files are not touched."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from vedette.archive import Archive, open_archive
from vedette.archive.alerts import HEALTH_KINDS, clip_of
from vedette.archive.annotations import Erasure
from vedette.archive.cameras import Camera
from vedette.archive.erasures import (
    FOR_EVER_S,
    erase_results,
    erased_spans,
    finish_erasures,
    parts_outside,
    remove_copies,
)
from vedette.archive.recordings import StoredRecording
from vedette.archive.tracks import StoredPath
from vedette.core.errors import UsageError, VedetteError
from vedette.core.files import PathLike
from vedette.core.periods import When, period
from vedette.core.spans import Span, merge_spans
from vedette.ingest.registry import register_unread_video
from vedette.retrieval.people import find_tracks
from vedette.review.routes import best_sighting, tracks_of_routes
from vedette.video.frames import duration_s

# An alert's clip goes on for 10 s after it is raised, which is a little after the incident.
CLIP_AFTER_S = 15.0
# A file that was written to this recently may still grow, and what comes later must stay.
GROWING_S = 3600.0
# A file's first windows and tracks reach this far back into the file before.
REACH_S = 10.0
CLOSE_WITHIN_S = 20.0
MAX_FILE_S = 900.0  # No file or clip of `watch` is longer.


@dataclass(frozen=True)
class ForgetReport:
    """How much was removed. `video_s` is the time cut out of what `watch` recorded.

    With `is_video_pending`, some of that is still on the disk, though hidden, until `watch` closes
    the file.
    """

    recordings: int
    moments: int
    tracks: int
    cameras: list[str]
    annotations: int
    alerts: int
    clips: int
    video_s: float
    is_video_pending: bool


def forget(
    *,
    archive: PathLike | None = None,
    camera: str | None = None,
    since: When | None = None,
    until: When | None = None,
    tracks: Sequence[int] = (),
) -> ForgetReport:
    """Forget a camera, a period, both at once, or some tracks with the moments that show them."""
    if bool(tracks) == bool(camera or since or until):
        raise UsageError("say what to forget: a camera and/or a period, or else tracks")
    with open_archive(archive) as store, ExitStack() as locks:
        cameras = store.cameras.all().values() if camera is None else [store.cameras.one(camera)]
        # Whatever is being derived just now would otherwise bring its copy back.
        for name in ("ranking", "stills", "people"):
            locks.enter_context(FileLock(store.derived(f"{name}.lock")))
        register_unread_video(store)
        periods = {} if tracks else {each: period(since, until, each.zone) for each in cameras}
        erasures = [*_of_tracks(store, tracks), *_of_periods(store, periods)]
        # These come first, so that they are done even if it is killed just after its commit.
        store.log_access("forget", camera=camera, since=since, until=until, tracks=list(tracks))
        with suppress(VedetteError):
            remove_copies(store)
        with store.transaction():
            report = _erase(store, erasures, periods)
        is_log_empty = store.empty_log()
        finish_erasures(store)
        remove_copies(store)  # Also what a reader wrote from the database as it was before.
        locks.close()
        deadline = time.monotonic() + CLOSE_WITHIN_S
        while (is_pending := bool(finish_erasures(store))) and time.monotonic() < deadline:
            time.sleep(0.2)
    if not is_log_empty:
        raise VedetteError(
            "it is forgotten, but a copy stays in the database's log while another program "
            "reads the archive; it goes when that program ends"
        )
    return replace(report, is_video_pending=is_pending)


def _of_tracks(store: Archive, track_ids: Sequence[int]) -> Iterator[Erasure]:
    for track in find_tracks(store, track_ids):
        for path in store.tracks.paths(track_id=track.id):
            start_s, end_s = path.rows["time_s"][[0, -1]].tolist()
            yield Erasure(path.recording_id, start_s, end_s, path.rows.tobytes())


def _of_periods(store: Archive, periods: dict[Camera, Span]) -> Iterator[Erasure]:
    retired = [each for each in store.recordings.annotated() if each.is_retired]
    for camera, (first, last) in periods.items():
        own = [each for each in retired if each.camera.id == camera.id]
        for record in store.recordings.all(camera.id, details=False) + own:
            is_estimate = record.time_source == "modified"
            if record.start - REACH_S > last and not (is_estimate and record.state != "done"):
                continue
            length_s = _length_s(record, is_estimate and (first, last) != (-math.inf, math.inf))
            starts = {record.start}
            if is_estimate and length_s < FOR_EVER_S:  # Its start is its end less its length.
                starts.add(record.start + record.scanned_s - length_s)
            spans = ((max(first - t, -REACH_S), min(last - t, length_s)) for t in starts)
            for span in merge_spans(span for span in spans if span[0] <= span[1]):
                done = erased_spans(store, record.id)
                if not any(start_s <= span[0] and span[1] <= end_s for start_s, end_s in done):
                    yield Erasure(record.id, *span)


def _length_s(record: StoredRecording, must_measure: bool) -> float:
    """How much footage the file holds by now, scanned or not. It is for ever if that is unknown."""
    is_whole = record.state == "done" and all(gap.end_s is not None for gap in record.gaps)
    with suppress(OSError, VedetteError):
        status = record.path.stat()
        is_longer = not is_whole or (not record.is_own and status.st_size > record.content.size)
        may_grow = is_whole or status.st_mtime > time.time() - GROWING_S
        is_there = not record.is_retired and (record.is_own or record.content.is_in(record.path))
        if is_longer and (may_grow or must_measure) and is_there and record.first_stamp_s is None:
            return max(duration_s(record.path), record.scanned_s)
    if record.is_own and record.state == "waiting":  # It can hold nothing from after now.
        return max(time.time() - record.start, record.scanned_s)
    return record.scanned_s if is_whole else FOR_EVER_S


def _erase(store: Archive, erasures: list[Erasure], periods: dict[Camera, Span]) -> ForgetReport:
    records = {
        e.recording_id: store.recordings.get(e.recording_id, or_retired=True) for e in erasures
    }
    _keep_routes(store, erasures)
    before = _totals(store)
    touched = {p.track_id for e in erasures for p in _paths_hit(store, e)}
    store.erasures.add_all(erasures)
    for recording_id in records:
        erase_results(store, recording_id)
    for camera_id in {record.camera.id for record in records.values()}:
        store.incidents.clear(camera_id)
    moments, annotations = (a - b for a, b in zip(before, _totals(store), strict=True))
    times = defaultdict(list, {camera.id: [span] for camera, span in periods.items()})
    for erasure in (each for each in erasures if each.path):
        record = records[erasure.recording_id]
        times[record.camera.id].append(
            (record.start + erasure.start_s, record.start + erasure.end_s)
        )
    alerts, clips = _erase_alerts(store, times, health_too=bool(periods))
    # Of an unread file, the length is unknown and an erasure may lie past its end.
    shown = [(records[e.recording_id], e) for e in erasures if e.end_s > 0]
    shown = [(r, e) for r, e in shown if r.state != "done" or e.start_s < r.scanned_s]
    video_s = sum(
        min(e.end_s, MAX_FILE_S) - max(e.start_s, 0)
        for r, e in shown
        if r.is_own and r.path.exists()
    )
    return ForgetReport(
        recordings=len({record.id for record, _ in shown}),
        moments=moments,
        tracks=len(touched),
        cameras=sorted({record.camera.name for record, _ in shown}),
        annotations=max(annotations, 0),
        alerts=alerts,
        clips=clips,
        video_s=round(video_s, 1),
        is_video_pending=False,
    )


def _paths_hit(store: Archive, erasure: Erasure) -> list[StoredPath]:
    paths = store.tracks.paths(erasure.recording_id, None, *erasure.span)
    return [path for path in paths if erasure.path in (None, path.rows.tobytes())]


def _totals(store: Archive) -> tuple[int, int]:
    return sum(store.moments.sizes().values()), len(store.annotations.find())


def _keep_routes(store: Archive, erasures: list[Erasure]) -> None:
    """An erasure splits a track, and each part that is left must stay on the track's routes."""
    spans = defaultdict(list)
    for erasure in (each for each in erasures if each.path is None):
        spans[erasure.recording_id].append(erasure.span)
    for route, track_ids in tracks_of_routes(store).items():
        for paths in (store.tracks.paths(track_id=track_id) for track_id in track_ids):
            for path in paths if any(path.recording_id in spans for path in paths) else ():
                whole = path.rows["time_s"][0], path.rows["time_s"][-1]
                for part in parts_outside(whole, spans.get(path.recording_id, ())):
                    store.sightings.add(best_sighting(route, path, part))


def _erase_alerts(
    store: Archive, times: dict[int, list[Span]], health_too: bool
) -> tuple[int, int]:
    """How many alerts and clips went. An alert beside an erased time loses only its clip."""
    alerts = clips = 0
    for alert in store.alerts.outlines():
        if not times[alert.camera_id] or (alert.kind in HEALTH_KINDS and not health_too):
            continue
        (start, end), clip = alert.span(store.recordings.get), clip_of(store.folder, alert.id)
        if any(first <= end and start <= last for first, last in times[alert.camera_id]):
            store.alerts.remove_with_files(alert.id)
            alerts, clips = alerts + 1, clips + bool(clip)
        elif clip and any(_may_show(clip, end, span) for span in times[alert.camera_id]):
            store.alerts.remove_clip(alert.id)
            clips += 1
    return alerts, clips


def _may_show(clip: Path, alert_end: float, span: Span) -> bool:
    """A clip ends at its alert's end or later, so its length says how early it can start."""
    if not alert_end - MAX_FILE_S <= span[1] or span[0] > alert_end + CLIP_AFTER_S:
        return False
    with suppress(VedetteError):
        return span[1] >= alert_end - duration_s(clip)
    return True
