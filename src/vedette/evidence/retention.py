"""Delete what `watch` stored once it is too old or too much. What users confirmed stays."""

import shutil
import time
from collections import defaultdict
from pathlib import Path

from vedette.archive.recordings import LIVE, StoredRecording
from vedette.archive.store import Archive
from vedette.core.spans import Span
from vedette.live.alerts import clip_of, remove_alert
from vedette.live.health import HEALTH_KINDS
from vedette.live.settings import Retention

# Video this close to an alert or a confirmed incident belongs to it.
MARGIN_S = 30.0
MIN_FREE_BYTES = 1e9

Spans = dict[str, list[Span]]


def apply_retention(store: Archive, rules: Retention, now: float) -> bool:
    """Whether the video now fits. Of another recorder's files, only the results are deleted."""
    cameras, oldest = store.cameras(), now - rules.days * 24 * 3600
    records = {r.id: r for r in store.recordings(details=False) if r.read_with.endswith(LIVE)}
    for unread in set(store.folder.glob("live/*/*")) - {record.path for record in records.values()}:
        if unread.stat().st_mtime < oldest:
            unread.unlink()

    def span(record: StoredRecording, start_s: float, end_s: float) -> Span:
        zero = record.wall_time(cameras[record.camera]).timestamp()
        return zero + start_s, zero + end_s

    confirmed: Spans = defaultdict(list)
    for note in store.notes.find():
        if note.says != "rejected" and (record := records.get(note.recording_id)):
            confirmed[record.camera].append(span(record, note.start_s, note.end_s))
    alerted: Spans = defaultdict(list)
    # Each file that may go: whether it shows an alert, its time, and its path.
    spare: list[tuple[bool, float, Path]] = []
    for alert in store.alerts.outlines():
        if _touches(confirmed[alert.camera], (alert.start, alert.end)):
            continue
        if alert.raised < oldest:
            remove_alert(store, alert)
        elif alert.kind not in HEALTH_KINDS:
            alerted[alert.camera].append((alert.start, alert.end))
            spare += [(True, alert.end, clip)] if (clip := clip_of(store.folder, alert.id)) else []
    expired = []
    for record in records.values():
        own = span(record, 0, record.scanned_s)
        if _touches(confirmed[record.camera], own):
            continue
        # A recorder's clock may be wrong, so the age of its files is the file system's.
        if (own[1] if record.is_live else record.modified_ns / 1e9 or now) < oldest:
            expired.append(record)
        elif record.is_live and record.state != "waiting" and record.path.exists():
            has_alert = _touches(alerted[record.camera], own)
            if has_alert or rules.keeps_all_video or own[1] > now - 4 * MARGIN_S:
                spare.append((has_alert, own[1], record.path))
            else:
                record.path.unlink()
    if expired:
        _remove(store, expired)
    store.outages.remove(
        outage.id for outage in store.outages.find() if (outage.end or now) < oldest
    )
    return _make_room(store.folder, rules, [path for *_, path in sorted(spare)])


def _touches(spans: list[Span], span: Span) -> bool:
    return any(start - MARGIN_S < span[1] and span[0] < end + MARGIN_S for start, end in spans)


def _remove(store: Archive, records: list[StoredRecording]) -> None:
    for record in records:
        if record.is_live:
            record.path.unlink(missing_ok=True)
        store.remove_recording(record)
    # These copies are made again when they are next listed.
    store.derived("people.safetensors").unlink(missing_ok=True)
    for picture in store.folder.glob("thumbnails/*.jpg"):
        if picture.stat().st_mtime < time.time() - 3600:
            picture.unlink()


def _make_room(archive: Path, rules: Retention, spare: list[Path]) -> bool:
    used = sum(
        p.stat().st_size
        for pattern in ("live/*/*", "clips/????????????.m??")
        for p in archive.glob(pattern)
    )
    excess = max(used - rules.gigabytes * 1e9, MIN_FREE_BYTES - shutil.disk_usage(archive).free)
    while spare and excess > 0:
        excess -= (path := spare.pop(0)).stat().st_size
        path.unlink()
    return bool(excess <= 0)
