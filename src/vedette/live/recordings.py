"""Give each file of a live camera its recording in the archive, and store its results."""

import os
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from weakref import WeakKeyDictionary

from vedette.archive import Archive, open_archive
from vedette.archive.cameras import Camera
from vedette.archive.erasures import carry_erasures
from vedette.archive.recordings import StoredRecording
from vedette.archive.timelines import runs_into
from vedette.core.errors import UsageError, VedetteError
from vedette.core.spans import Gap
from vedette.ingest.copies import agree_on_time
from vedette.ingest.registry import (
    Match,
    match_files,
    modified_ns,
    own_recording,
    register,
)
from vedette.ingest.saving import SAVE_EVERY_S, advanced, save_results
from vedette.ingest.stages import EARLIER, Reading
from vedette.live.folder_source import QUIET_S
from vedette.perception.pipeline import Result
from vedette.video.files import Content
from vedette.video.frames import duration_s
from vedette.video.growing import can_follow
from vedette.video.origin import Origin, find_origin

LONG_BEFORE_S = 60.0
# A modification time that is further from now than this comes from another clock.
MAX_DELAY_S = 3600.0


class LiveRecordings:
    """`record` is the one being read, as far as it has been, whether or not that is stored yet.

    `problem` says why results cannot be stored just now. Watching goes on regardless.
    Of another recorder's files, nothing from before the Unix time `since` is read.
    """

    def __init__(self, archive: Path, detector: str, since: float) -> None:
        self.archive, self.problem = archive, ""
        self.record: StoredRecording | None = None
        self._reading, self._since = Reading(gate=False, detector=detector), since
        self._track_ids: WeakKeyDictionary[object, int] = WeakKeyDictionary()
        self._unsaved: list[Result] = []
        self._saved_at = self._saved_s = 0.0
        self._inode = 0

    def open(self, path: Path, camera: Camera, is_own: bool) -> StoredRecording | None:
        """None if the file has been read to its end before."""
        status = path.stat()
        match = Match(path, Content() if is_own else Content.of(path), modified_ns(status))
        record: StoredRecording | None = None
        try:
            with open_archive(self.archive) as store:
                match = next(iter(match_files(store, [path], {}, last=self.record)), match)
                if self._is_last_renamed(store, status) and self.record:
                    match = replace(match, record=store.recordings.get(self.record.id))
                match, record = self._recording_for(match, camera, is_own)
                with store.transaction():
                    if not record.scanned_s:
                        store.recordings.clear_results(record.id)
                    (record,) = register(store, [(match, record)])
                    if self.record and runs_into(self.record, record):
                        carry_erasures(store, self.record, record)
        except (VedetteError, OSError) as error:
            self.problem = str(error)
            record = record or self._new(match, camera, is_own)
        if record.state != "waiting":
            return None
        self.record, self._saved_s, self._unsaved = record, record.scanned_s, []
        self._inode = status.st_ino
        return record

    def _is_last_renamed(self, store: Archive, status: os.stat_result) -> bool:
        """A plain MP4 may be renamed as it is closed, before it has any content to be known by."""
        last = self.record
        if not last or last.scanned_s or last.path.exists():
            return False
        return status.st_ino == self._inode and store.recordings.has(last.id)

    def _recording_for(
        self, match: Match, camera: Camera, is_own: bool
    ) -> tuple[Match, StoredRecording]:
        known = match.record
        # To pass over the same bytes with another time as already seen could silence an alert.
        if known and known.scanned_s and not agree_on_time(known, match.updated()):
            known, match = None, replace(match, record=None)
        if not known:
            return match, self._new(match, camera, is_own)
        if known.is_own and not known.scanned_s:
            return match, self._reading.begin(known)
        if known.is_retired or known.state == "refused" or not known.scanned_s:
            return match, replace(self._new(match, camera, is_own), id=known.id)
        if known.state == "done" and match.content.size <= known.content.size:
            return match, match.updated()
        # A scan may have put it under another camera, whose zones do not apply.
        return match, replace(match.updated(), state="waiting", camera=camera)

    def _new(self, match: Match, camera: Camera, is_own: bool) -> StoredRecording:
        path, changed, length_s = match.path, match.modified_ns / 1e9, 0.0
        if is_own:
            return self._reading.begin(own_recording(path, camera))
        with suppress(VedetteError):
            length_s = duration_s(path)
        if not (origin := find_origin(path)).start:
            origin = Origin(camera.name, datetime.fromtimestamp(changed - length_s, UTC), "arrival")
        ended = changed if abs(changed - time.time()) < MAX_DELAY_S else time.time()
        record = replace(match.as_new(camera, origin), source="folder", arrived=ended - length_s)
        record = self._reading.begin(replace(record, content=_telling(match.content)))
        is_first_under_way = (
            not self.record and can_follow(path) and changed > time.time() - QUIET_S
        )
        if is_first_under_way and (old_s := length_s - (changed - self._since)) > LONG_BEFORE_S:
            return replace(record, scanned_s=old_s, gaps=(Gap(0.0, old_s, EARLIER),))
        return record

    def advance(self, result: Result, camera: Camera) -> StoredRecording:
        """Take a result, which `save` then stores."""
        assert self.record
        self._unsaved.append(result)
        self.record = advanced(replace(self.record, camera=camera), [result.mark])
        return self.record

    def save(self) -> None:
        """It stores only every few seconds, and at a file's end."""
        if self._unsaved[-1].mark.is_final or time.monotonic() - self._saved_at > SAVE_EVERY_S:
            results, self._unsaved, self._saved_at = self._unsaved, [], time.monotonic()
            try:
                with open_archive(self.archive) as store, store.transaction():
                    stored = self._save(store, results)
                self.problem = ""
            except (VedetteError, OSError) as error:
                self.problem = str(error)
                self._track_ids.clear()
            else:
                if stored and self.record:
                    self._saved_s = stored.scanned_s
                    self.record = replace(self.record, id=stored.id, content=stored.content)

    def _save(self, store: Archive, results: list[Result]) -> StoredRecording | None:
        assert self.record
        try:
            stored = store.recordings.get_any(self.record.id)
        except UsageError:  # It could not be stored when it was opened.
            unread = replace(self.record.unread(), id=0, scanned_s=self._saved_s)
            stored = store.recordings.at(unread.path) or store.recordings.save(unread)
        is_as_left = (stored.scanned_s, stored.source) == (self._saved_s, self.record.source)
        if stored.is_retired or not is_as_left:
            return None  # A scan has taken the file over.
        if self.problem:
            lost = Gap(stored.scanned_s, self.record.scanned_s, "its results could not be stored")
            stored = replace(stored, gaps=(*stored.gaps, lost))
        with suppress(OSError):
            stored = stored if stored.is_own else self._as_grown(stored)
        store.recordings.save(stored)
        save_results(store, stored.id, results, self._track_ids)
        return store.recordings.get(stored.id)

    def _as_grown(self, stored: StoredRecording) -> StoredRecording:
        """With the file's present content, by which a scan knows it, unless that is another's."""
        status = stored.path.stat()
        # Until any of it is stored it may change altogether, as a plain MP4 does when it is closed.
        is_same = (
            stored.content.is_in(stored.path) if stored.scanned_s else status.st_ino == self._inode
        )
        if not (is_same and self.record):
            return stored
        content = Content.of(stored.path)
        content = content if self.record.scanned_s else _telling(content)
        return replace(stored, content=content, modified_ns=modified_ns(status))


def _telling(content: Content) -> Content:
    """A file that has only its head so far is like every other of its recorder, and is unknown."""
    return content if content.body else Content()
