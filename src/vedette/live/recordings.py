"""Give each file of a live camera its recording in the archive, and store its results."""

import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from weakref import WeakKeyDictionary

from vedette.archive.recordings import LIVE, Camera, StoredRecording
from vedette.archive.store import Archive, open_archive
from vedette.core.errors import VedetteError
from vedette.core.spans import Gap
from vedette.ingest.registry import reading_key
from vedette.ingest.saving import SAVE_EVERY_S, save_results
from vedette.live.folder_source import QUIET_S
from vedette.live.reader import SHED
from vedette.live.stream_source import start_of
from vedette.perception.pipeline import Result
from vedette.video.files import fingerprint
from vedette.video.frames import duration_s
from vedette.video.growing import can_follow
from vedette.video.origin import find_origin

LONG_BEFORE_S = 60.0
EARLIER = "it was recorded before watching began; scan it"
HEAD_BYTES = 4096


class Ledger:
    """`problem` says why results cannot be stored just now. Watching goes on regardless.

    Of another recorder's files, nothing from before the Unix time `since` is read.
    """

    def __init__(self, archive: Path, detector: str, since: float) -> None:
        self.problem = ""
        self.record: StoredRecording | None = None
        self.archive, self._detector, self._since = archive, detector, since
        self._track_ids: WeakKeyDictionary[object, int] = WeakKeyDictionary()
        self._unsaved: list[Result] = []
        self._saved_at, self._identity = 0.0, b""

    def open(self, path: Path, camera: Camera, is_own: bool) -> StoredRecording | None:
        """None if the file has been read to its end before."""
        size, known = path.stat().st_size, self._known(path)
        if known and known.state == "done" and known.size == size:
            return None
        # A recorder that goes round a few names starts each file afresh.
        if known and known.state != "refused" and size >= known.size:
            record = replace(known, state="waiting")
        else:
            record = _own_record(path, camera) if is_own else self._other_record(path, camera)
            record = replace(record, detector=self._detector, id=known.id if known else 0)
        try:
            with open_archive(self.archive) as store, store.transaction():
                if known and not record.scanned_s:
                    store.clear_results(known)
                record = store.save_recording(record)
        except (VedetteError, OSError) as error:
            self.problem = str(error)
        self.record, self._identity, self._unsaved = record, _identity_of(path), []
        return record

    def _known(self, path: Path) -> StoredRecording | None:
        """Some recorders rename a file as they finish it."""
        last = self.record
        with suppress(VedetteError, OSError), open_archive(self.archive) as store:
            if (known := store.recording_at(path)) or not last or last.path.exists():
                return known
            if self._identity and _identity_of(path).startswith(self._identity):
                return store.save_recording(replace(store.recording(last.id), path=path))
        return None

    def _other_record(self, path: Path, camera: Camera) -> StoredRecording:
        origin, changed, length_s = find_origin(path), path.stat().st_mtime, 0.0
        with suppress(VedetteError):
            length_s = duration_s(path)
        start = origin.start or datetime.fromtimestamp(changed - length_s, UTC)
        source = origin.time_source if origin.start else "arrival"
        record = StoredRecording(
            path, camera.name, 0, 0, "", start, source, reading_key(camera, gate=False) + LIVE
        )
        is_under_way = can_follow(path) and path.stat().st_mtime > time.time() - QUIET_S
        if (
            self.record is None
            and is_under_way
            and (old_s := length_s - (changed - self._since)) > LONG_BEFORE_S
        ):
            gap = Gap(0.0, old_s, EARLIER)
            return replace(record, scanned_s=old_s, gaps=(gap,))
        return record

    def add(self, result: Result) -> None:
        self._unsaved.append(result)
        if result.mark.is_final or time.monotonic() - self._saved_at > SAVE_EVERY_S:
            results, self._unsaved, self._saved_at = self._unsaved, [], time.monotonic()
            try:
                with open_archive(self.archive) as store, store.transaction():
                    self._save(store, results)
                self.problem = ""
            except (VedetteError, OSError) as error:
                self.problem = str(error)
                self._track_ids.clear()

    def _save(self, store: Archive, results: list[Result]) -> None:
        assert self.record
        stored = store.recording_at(self.record.path) or store.save_recording(self.record)
        if stored.scanned_s != self.record.scanned_s:
            return  # A scan has taken the file over.
        if self.problem:
            lost = Gap(
                stored.scanned_s, results[-1].mark.until_s, "its results could not be stored"
            )
            store.save_recording(replace(stored, gaps=(*stored.gaps, lost)))
        save_results(store, stored.id, results, self._track_ids)
        stored = store.recording(stored.id)
        if results[-1].mark.is_final and not stored.is_live and stored.path.exists():
            # With this a scan knows the file. With a part unread, it must read it again.
            if not any(gap.cause in (EARLIER, SHED) for gap in stored.gaps):
                status = stored.path.stat()
                stored = replace(stored, size=status.st_size, modified_ns=status.st_mtime_ns)
            stored = store.save_recording(replace(stored, fingerprint=fingerprint(stored.path)))
        self.record = stored


def _identity_of(path: Path) -> bytes:
    with path.open("rb") as file:
        head = file.read(HEAD_BYTES)
    return head and f"{path.stat().st_ino} ".encode() + head


def _own_record(path: Path, camera: Camera) -> StoredRecording:
    return StoredRecording(path, camera.name, 0, 0, path.name, start_of(path), "arrival", LIVE)
