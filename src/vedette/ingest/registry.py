"""Match the files on disk with the archive's records: new, unchanged, changed or moved."""

import json
import os
from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from vedette.archive.recordings import LIVE, Camera, StoredRecording
from vedette.archive.store import Archive
from vedette.perception.encoder import EXTRACTOR
from vedette.perception.reading import Job
from vedette.review.cameras import local_time_zone
from vedette.video.files import FoundFiles, fingerprint
from vedette.video.origin import Origin, find_origin, origin_from_path

LATEST_NS = 2**63 - 1  # SQLite's largest number. A recorder's clock can say anything.


@dataclass(frozen=True)
class ScanSettings:
    camera: str | None = None
    zone: str | None = None
    gate: bool = True
    detector: str = ""  # Empty to leave people out.
    is_detector_chosen: bool = False
    restore: bool = False


def reading_key(camera: Camera, gate: bool = True) -> str:
    """What shapes a file's moments. The file is read again when this changes."""
    return json.dumps([EXTRACTOR, camera.aspect, camera.fps, gate, *camera.blackout])


def is_read_as_wanted(recording: StoredRecording, camera: Camera, gate: bool = True) -> bool:
    # Decoding everything gives all that the gate would.
    wanted = reading_key(camera, gate), reading_key(camera, gate=False)
    return recording.is_live or recording.read_with.removesuffix(LIVE) in wanted


def job_of(record: StoredRecording, camera: Camera) -> Job:
    start, blackout = record.recorded_start(camera), () if record.is_live else camera.blackout
    return Job(
        record.path, camera.name, start, camera.aspect, camera.fps, record.scanned_s, blackout
    )


def _has_people_as_wanted(record: StoredRecording, settings: ScanSettings) -> bool:
    """A finished file keeps its tracks, unless another detector is asked for by name."""
    if record.state == "waiting" or settings.is_detector_chosen:
        return record.detector == settings.detector
    return bool(record.detector) or not settings.detector


def take_inventory(store: Archive, found: FoundFiles, settings: ScanSettings) -> set[Path]:
    """Give every found file a record, waiting if it needs reading. Returns those that moved."""
    stored = {recording.path: recording for recording in store.recordings()}
    records, moved = _match(found, stored)
    # New files beside known ones join their camera, even if the folder has been renamed.
    camera_of = {origin_from_path(known.path).camera: known.camera for known in records if known.id}
    with store.transaction():
        cameras, camera_of = store.cameras(), store.former_names() | camera_of
        default_zone = settings.zone
        for record in records:
            name = record.camera if record.id else camera_of.get(record.camera, record.camera)
            name = os.fsencode(settings.camera or name).decode(errors="replace")
            if name not in cameras:
                default_zone = default_zone or local_time_zone()
                cameras[name] = Camera(name, default_zone)
                store.save_camera(cameras[name])
            elif settings.zone and cameras[name].zone != settings.zone:
                cameras[name] = replace(cameras[name], zone=settings.zone)
                store.save_camera(cameras[name])
            record = replace(record, camera=name)
            is_read = is_read_as_wanted(record, cameras[name], settings.gate)
            if settings.restore and store.forgotten.remove(
                order.id for order in store.forgotten.find(recording_id=record.id)
            ):
                is_read = False
            if not (is_read and _has_people_as_wanted(record, settings)):
                store.clear_results(record)
                record = _unread(record, reading_key(cameras[name], settings.gate))
                record = replace(record, detector=settings.detector)
            if record.path in found.unreadable and record.state != "done":
                record = replace(record, state="refused", refusal=found.unreadable[record.path])
            if record != stored.get(record.path):
                store.save_recording(record)
        for record in stored.values():
            if record.path in found.folders:  # It was refused when it could not be listed.
                store.remove_recording(record)
    return moved


def _match(
    found: FoundFiles, stored: dict[Path, StoredRecording]
) -> tuple[list[StoredRecording], set[Path]]:
    by_fingerprint = defaultdict(list)
    for record in stored.values():
        by_fingerprint[record.fingerprint].append(record)
    records, moved = [], set()
    for path in found.videos:
        known = stored.get(path)
        try:
            status = path.stat()
            stamp = (status.st_size, min(max(status.st_mtime_ns, -LATEST_NS), LATEST_NS))
            if known and known.state != "refused" and (known.size, known.modified_ns) == stamp:
                records.append(known)
                continue
            content = fingerprint(path)
        except OSError as error:
            found.unreadable[path] = f"cannot be opened: {error.strerror}"
            continue
        twins = [] if known else by_fingerprint[content]
        twins.sort(key=lambda twin: twin.path.name != path.name)
        if gone := next((twin for twin in twins if _has_left(twin.path, path)), None):
            twins.remove(gone)
            records.append(_moved(gone, path, stamp[1]))
            moved.add(path)
            continue
        record = _new_record(path, find_origin(path), *stamp, content)
        records.append(replace(record, id=known.id, camera=known.camera) if known else record)
    for path in found.unreadable:
        now_ns = int(datetime.now(UTC).timestamp() * 1e9)
        records.append(stored.get(path) or _new_record(path, origin_from_path(path), 0, now_ns, ""))
    return records, moved


def _has_left(old: Path, new: Path) -> bool:
    """Whether `old` is gone, or is only another way to reach `new`."""
    return not os.path.exists(old) or os.path.realpath(old) == os.path.realpath(new)  # noqa: PTH110


def _moved(record: StoredRecording, path: Path, modified_ns: int) -> StoredRecording:
    record = replace(record, path=path, modified_ns=modified_ns)
    origin = origin_from_path(path)
    if origin.start:
        record = replace(record, recorded_time=origin.start, time_source=origin.time_source)
    return replace(record, read_with="") if record.state == "refused" else record


def _new_record(
    path: Path, origin: Origin, size: int, modified_ns: int, content: str
) -> StoredRecording:
    time = origin.start or datetime.fromtimestamp(modified_ns / 1e9, UTC)
    return StoredRecording(
        path, origin.camera, size, modified_ns, content, time, origin.time_source
    )


def _unread(record: StoredRecording, read_with: str) -> StoredRecording:
    return replace(
        record,
        read_with=read_with,
        state="waiting",
        scanned_s=0.0,
        active=(),
        gaps=(),
        notes=(),
        refusal=None,
    )
