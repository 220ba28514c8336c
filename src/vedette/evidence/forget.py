"""Erase what the archive holds of some footage, for good. Users' own files are not touched."""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from filelock import FileLock

from vedette.archive import Archive, open_archive
from vedette.archive.alerts import HEALTH_KINDS, clip_of
from vedette.archive.annotations import Erasure
from vedette.archive.cameras import Camera
from vedette.archive.erasures import (
    erase_results,
    finish_erasures,
    remove_copies,
)
from vedette.archive.recordings import StoredRecording
from vedette.archive.sightings import keep_routes
from vedette.archive.tracks import StoredPath
from vedette.core.errors import UsageError, VedetteError
from vedette.core.files import PathLike
from vedette.core.periods import When, period
from vedette.core.spans import Span
from vedette.evidence.forget_scope import erasures_of_period, erasures_of_tracks
from vedette.ingest.copies import copies_of
from vedette.ingest.registry import register_unread_video
from vedette.video.frames import duration_s

# An alert's clip goes on for 10 s after it is raised, which is a little after the incident.
CLIP_AFTER_S = 15.0
CLOSE_WITHIN_S = 20.0
MAX_CLIP_S = 900.0


@dataclass(frozen=True)
class ForgetReport:
    """How much was removed, or of tracks and annotations cut short.

    `video_s` is the time cut out of what `watch` recorded.
    With `is_video_pending`, some of that is still on the disk, though hidden, until `watch` closes
    the file. `copies` are files with the same content that lie outside what was asked for.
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
    copies: list[Path]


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
        erasures = list(erasures_of_tracks(store, tracks))
        for each, span in periods.items():
            erasures += erasures_of_period(store, each, span)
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


def _erase(store: Archive, erasures: list[Erasure], periods: dict[Camera, Span]) -> ForgetReport:
    recording = cache(store.recordings.get_any)
    tracks = {path.track_id for erasure in erasures for path in _paths_hit(store, erasure)}
    annotations, moments = set(store.annotations.find()), sum(store.moments.sizes().values())
    keep_routes(store, erasures)
    store.erasures.add_all(erasures)
    for recording_id in {erasure.recording_id for erasure in erasures}:
        erase_results(store, recording_id)
    for camera_id in {recording(erasure.recording_id).camera.id for erasure in erasures}:
        store.incidents.clear(camera_id)
    times = defaultdict(list, {camera.id: [span] for camera, span in periods.items()})
    hit, video_s = {}, 0.0
    for erasure in erasures:
        record = recording(erasure.recording_id)
        if erasure.path:
            times[record.camera.id] += [
                (record.start + erasure.start_s, record.start + erasure.end_s)
            ]
        if (length_s := erasure.end_s - max(erasure.start_s, 0)) > 0:
            hit[record.id] = record.camera.name
            video_s += length_s if record.is_own and record.path.exists() else 0
    alerts, clips = _erase_alerts(store, times, health_too=bool(periods))
    return ForgetReport(
        recordings=len(hit),
        moments=moments - sum(store.moments.sizes().values()),
        tracks=len(tracks),
        cameras=sorted(set(hit.values())),
        annotations=len(annotations - set(store.annotations.find())),
        alerts=alerts,
        clips=clips,
        video_s=round(video_s, 1),
        is_video_pending=False,
        copies=_copies_left(store, map(recording, hit)),
    )


def _copies_left(store: Archive, records: Iterable[StoredRecording]) -> list[Path]:
    records = list(records)
    # Looking up the same content twice would be slow where a test pattern fills many files.
    by_content, ids = {each.content: each for each in records}, {each.id for each in records}
    copies = (copy for each in by_content.values() for copy in copies_of(store, each))
    return sorted({copy.path for copy in copies if copy.id not in ids and not copy.is_retired})


def _paths_hit(store: Archive, erasure: Erasure) -> list[StoredPath]:
    paths = store.tracks.paths(erasure.recording_id, None, *erasure.span)
    return [path for path in paths if erasure.path in (None, path.rows.tobytes())]


def _erase_alerts(
    store: Archive, times: dict[int, list[Span]], health_too: bool
) -> tuple[int, int]:
    """How many alerts and clips went. An alert beside an erased time loses only its clip."""
    alerts = clips = 0
    for alert in store.alerts.outlines():
        if not times[alert.camera_id] or (alert.kind in HEALTH_KINDS and not health_too):
            continue
        (start, end), clip = alert.span(store.recordings.get_any), clip_of(store.folder, alert.id)
        if any(first <= end and start <= last for first, last in times[alert.camera_id]):
            store.alerts.remove_with_files(alert.id)
            alerts, clips = alerts + 1, clips + bool(clip)
        elif clip and any(_may_show(clip, end, span) for span in times[alert.camera_id]):
            store.alerts.remove_clip(alert.id)
            clips += 1
    return alerts, clips


def _may_show(clip: Path, alert_end: float, span: Span) -> bool:
    """A clip ends at its alert's end or later, so its length says how early it can start."""
    if not alert_end - MAX_CLIP_S <= span[1] or span[0] > alert_end + CLIP_AFTER_S:
        return False
    with suppress(VedetteError):
        return span[1] >= alert_end - duration_s(clip)
    return True
