"""Decide which files a scan must read, and the camera of each."""

import os
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from vedette.archive import Archive
from vedette.archive.cameras import Camera
from vedette.archive.recordings import StoredRecording
from vedette.core.time_zones import local_time_zone
from vedette.ingest.registry import Match, match_files, modified_ns, register
from vedette.ingest.stages import Reading, has_skipped, needs_reading
from vedette.video.files import Content, FoundFiles
from vedette.video.origin import Origin, find_origin, origin_from_path


@dataclass(frozen=True)
class ScanSettings:
    reading: Reading
    camera: str | None = None
    time_zone: str | None = None
    is_detector_chosen: bool = False
    restore: bool = False
    again: bool = False
    are_named: bool = True  # False for the archive's own list, in which what was watched stays so.


def take_inventory(store: Archive, found: FoundFiles, settings: ScanSettings) -> set[Path]:
    """Give every found file a recording, waiting if it needs reading. Returns those that moved."""
    matches = match_files(store, found.videos, found.unreadable, trust_times=not settings.again)
    for path in found.unreadable:
        known = store.recordings.at(path)
        stamp = (known.content, known.modified_ns) if known else (Content(), time.time_ns())
        matches.append(Match(path, *stamp, known))
    if settings.are_named:
        matches = [match for match in matches if not (match.record and match.record.is_own)]
    # Opening files for their tags takes a while, and must not hold up other writers.
    changed = [match.path for match in matches if not match.record or _has_changed(match)]
    origins = {p: origin_from_path(p) if p in found.unreadable else find_origin(p) for p in changed}
    with store.transaction():
        cameras, entries = _Cameras(store, matches, settings), []
        for match in matches:
            record = _recording_for(match, cameras.of(match), origins.get(match.path))
            if cause := found.unreadable.get(match.path):
                if record.state != "done":  # Otherwise what was read of it stays.
                    record = replace(record, state="refused", refusal=cause)
            elif _restored(store, record, settings) or _must_be_read(match, record, settings):
                store.recordings.clear_results(record.id)
                record = settings.reading.begin(
                    replace(record, source="scan") if settings.are_named else record
                )
            entries.append((match, record))
        register(store, entries, settings.restore)
        for folder in found.folders:  # It was refused when it could not be listed.
            if refused := store.recordings.at(folder):
                store.recordings.retire(refused)
    return {match.path for match in matches if match.has_moved}


def _recording_for(match: Match, camera: Camera, origin: Origin | None) -> StoredRecording:
    """A file that is new or has changed comes with its `origin`."""
    if not match.record:
        assert origin
        return match.as_new(camera, origin)
    record = replace(match.updated(), camera=camera)
    if origin and origin.start:
        return replace(record, recorded_time=origin.start, time_source=origin.time_source)
    # Any other time that it has had is surer than when it was last modified.
    if origin and record.time_source == "modified":
        return replace(record, recorded_time=match.as_new(camera, origin).recorded_time)
    return record


def _restored(store: Archive, record: StoredRecording, settings: ScanSettings) -> bool:
    erasures = store.erasures.find(recording_id=record.id) if settings.restore else []
    return bool(erasures and store.erasures.remove(each.id for each in erasures))


def _has_changed(match: Match) -> bool:
    """A file that was moved by copying has a new modification time, and is not read again."""
    assert match.record
    stored = match.record
    is_touched = stored.modified_ns != match.modified_ns and not match.has_moved
    return is_touched or stored.content.size != match.content.size


def _must_be_read(match: Match, record: StoredRecording, settings: ScanSettings) -> bool:
    if not match.record or match.record.is_retired or _has_changed(match):
        return True
    if settings.again or record.state == "refused":
        return True
    if needs_reading(record, settings.reading.gate) or has_skipped(record):
        return True
    # A finished file keeps its tracks, unless another detector is asked for by name.
    if record.state == "waiting" or settings.is_detector_chosen:
        return record.detector != settings.reading.detector
    return bool(settings.reading.detector) and not record.detector


class _Cameras:
    """Finds or makes the camera of each file."""

    def __init__(self, store: Archive, matches: list[Match], settings: ScanSettings) -> None:
        self._cameras, self._settings = store.cameras, settings
        self._by_id: dict[int, Camera] = {}
        # New files beside known ones join their camera, even if the folder has been renamed.
        self._by_name: dict[str, int] = {}
        if settings.camera:
            named = store.cameras.called(settings.camera, any_case=True)
            self._chosen = (named or self._new(settings.camera)).id
        elif not all(match.record for match in matches):
            self._by_name = {_name_of(m.path): m.record.camera.id for m in matches if m.record}

    def of(self, match: Match) -> Camera:
        if self._settings.camera:
            return self._with_time_zone(self._chosen)
        if known := match.record or match.displaced:
            return self._with_time_zone(known.camera.id)
        if (name := _name_of(match.path)) not in self._by_name:
            self._by_name[name] = (self._cameras.with_alias(name) or self._new(name)).id
        return self._with_time_zone(self._by_name[name])

    def _new(self, name: str) -> Camera:
        return self._cameras.save(Camera(name, self._settings.time_zone or local_time_zone()))

    def _with_time_zone(self, camera_id: int) -> Camera:
        if camera_id not in self._by_id:
            camera, wanted = self._cameras.get(camera_id), self._settings.time_zone
            if wanted and camera.zone != wanted:
                camera = self._cameras.save(replace(camera, zone=wanted))
            self._by_id[camera_id] = camera
        return self._by_id[camera_id]


def _name_of(path: Path) -> str:
    return os.fsencode(origin_from_path(path).camera).decode(errors="replace")


def files_being_watched(store: Archive) -> set[Path]:
    """A scan must leave them alone, or `watch` would stop storing what it reads of them."""
    records = store.recordings.all(details=False) if store.is_running("watch") else []
    return {each.path for each in records if each.source != "scan" and each.state == "waiting"}


def unfinished_files(store: Archive, again: bool) -> dict[Reading, list[Path]]:
    """The archive's files that are still there and need reading, by how they were read before."""
    found: dict[Reading, list[Path]] = defaultdict(list)
    is_watching = store.is_running("watch")
    for record in store.recordings.all(details=False):
        with suppress(OSError):
            status = record.path.stat()
            now, stored = (
                (status.st_size, modified_ns(status)),
                (record.content.size, record.modified_ns),
            )
            is_open = record.state == "waiting" or (now != stored and not record.is_own)
            is_outdated = again or needs_reading(record) or has_skipped(record)
            is_watched = is_open and is_watching and record.source != "scan"
            if (is_open or is_outdated) and record.state != "refused" and not is_watched:
                found[Reading.of(record)].append(record.path)
    return found
