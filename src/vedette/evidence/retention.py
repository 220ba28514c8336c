"""Delete what `watch` stored once it is too old or too much. What users confirmed stays."""

import shutil
import time
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

from vedette.archive import Archive
from vedette.archive.alerts import CLIPS, HEALTH_KINDS, clip_of
from vedette.archive.recordings import StoredRecording
from vedette.core.spans import Span
from vedette.ingest.registry import LIVE

# Video this close to an alert or a confirmed incident belongs to it.
MARGIN_S = 30.0
MIN_FREE_BYTES = 1e9

Spans = dict[int, list[Span]]  # By camera id.


def apply_retention(
    store: Archive, days: float, gigabytes: float, keeps_all_video: bool, now: float
) -> bool:
    """Whether the video now fits. Of another recorder's files, only the results are deleted."""
    oldest = now - days * 24 * 3600
    records = {r.id: r for r in store.recordings.all(details=False) if r.source != "scan"}
    for unread in set(store.folder.glob(f"{LIVE}/*/*")) - {r.path for r in records.values()}:
        if unread.stat().st_mtime < oldest:
            unread.unlink()
    confirmed: Spans = defaultdict(list)
    # Of an overwritten file, an alert's clip may be all that is left.
    retired = {each.id: each for each in store.recordings.retired()}
    for said in store.annotations.find():
        if said.says != "rejected" and (
            record := records.get(said.recording_id) or retired.get(said.recording_id)
        ):
            span = record.start + said.start_s, record.start + said.end_s
            confirmed[record.camera.id].append(span)
    alerted: Spans = defaultdict(list)
    # Each file that may go: whether it shows an alert, its time, and its path.
    spare: list[tuple[bool, float, Path]] = []
    recording = cache(store.recordings.get_any)
    for alert in store.alerts.outlines():
        if _touches(confirmed[alert.camera_id], span := alert.span(recording)):
            continue
        if alert.raised < oldest:
            store.alerts.remove_with_files(alert.id)
        elif alert.kind not in HEALTH_KINDS:
            alerted[alert.camera_id].append(span)
            spare += [(True, span[1], clip)] if (clip := clip_of(store.folder, alert.id)) else []
    expired = []
    for record in records.values():
        if _touches(confirmed[record.camera.id], own := _span_of(record)):
            continue
        # A recorder's clock may be wrong, so the age of its files is the file system's.
        if (own[1] if record.is_own else record.modified_ns / 1e9 or now) < oldest:
            expired.append(record)
        elif record.is_own and record.state != "waiting" and record.path.exists():
            has_alert = _touches(alerted[record.camera.id], own)
            if has_alert or keeps_all_video or own[1] > now - 4 * MARGIN_S:
                spare.append((has_alert, own[1], record.path))
            else:
                record.path.unlink()
    if expired:
        _remove(store, expired)
    store.recordings.remove_unused()
    store.outages.remove(each.id for each in store.outages.find() if (each.end or now) < oldest)
    return _make_room(store.folder, gigabytes, [path for *_, path in sorted(spare)])


def _span_of(record: StoredRecording) -> Span:
    """A file that was not read to its end lasts until it was last written to."""
    end = record.start + record.scanned_s
    if record.is_own and (record.state != "done" or any(g.end_s is None for g in record.gaps)):
        with suppress(OSError):
            end = max(end, record.path.stat().st_mtime)
    return record.start, end


def _touches(spans: list[Span], span: Span) -> bool:
    return any(start - MARGIN_S < span[1] and span[0] < end + MARGIN_S for start, end in spans)


def _remove(store: Archive, records: list[StoredRecording]) -> None:
    for record in records:
        with store.transaction():
            if record.is_own:
                record.path.unlink(missing_ok=True)
                store.recordings.remove(record.id)
            else:  # The file is still there, so its erasures must be too.
                store.recordings.retire(record)
    # These copies are made again when they are next listed.
    store.derived("people.safetensors").unlink(missing_ok=True)
    for picture in store.folder.glob("thumbnails/*.jpg"):
        if picture.stat().st_mtime < time.time() - 3600:
            picture.unlink()


def _make_room(archive: Path, gigabytes: float, spare: list[Path]) -> bool:
    patterns = f"{LIVE}/*/*", f"{CLIPS}/????????????.m??"
    used = sum(path.stat().st_size for pattern in patterns for path in archive.glob(pattern))
    excess = max(used - gigabytes * 1e9, MIN_FREE_BYTES - shutil.disk_usage(archive).free)
    while spare and excess > 0:
        excess -= (path := spare.pop(0)).stat().st_size
        path.unlink()
    return bool(excess <= 0)
