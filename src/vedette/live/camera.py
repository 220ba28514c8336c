"""One live camera: its files go through the scan's pipeline, and incidents become alerts."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from vedette.archive import Archive, open_archive
from vedette.archive.cameras import Camera
from vedette.archive.recordings import StoredRecording
from vedette.archive.watch_status import CameraStatus, State
from vedette.core.errors import VedetteError
from vedette.events.incidents import as_incident
from vedette.events.proposals import default_perceivers
from vedette.ingest.registry import own_folder
from vedette.ingest.stages import job_of
from vedette.live.alert_clips import AlertClips
from vedette.live.alerting import REMEMBERED_S, Alerter, NewAlert
from vedette.live.dispatch import Dispatcher
from vedette.live.folder_source import QUIET_S, FolderSource
from vedette.live.health import Health
from vedette.live.messages import incident_alert
from vedette.live.reader import Reader
from vedette.live.recordings import LiveRecordings
from vedette.live.settings import CameraSettings
from vedette.live.stream_source import FILE_S, StreamSource
from vedette.live.vitals import COVERED_AFTER_S
from vedette.perception.people.detector import Detector
from vedette.perception.pipeline import Result, analyse_live
from vedette.perception.reading import Job

# After a restart, this much of what another recorder wrote meanwhile is still read.
MAX_BACKLOG_S = 600.0
BEHIND_S, CAUGHT_UP_S = 10.0, 3.0
RELEARN_S, RETRY_S, FINISH_S = 600.0, 5.0, 2.0

log = logging.getLogger(__name__)


class LiveCamera(threading.Thread):
    """The watcher calls `check` twice a second. `stopped_at` is when the last watch ended."""

    def __init__(
        self,
        store: Archive,
        name: str,
        settings: CameraSettings,
        camera: Camera,
        dispatcher: Dispatcher,
        stopped_at: float | None,
    ) -> None:
        super().__init__(daemon=True)
        self.settings, self.camera = settings, camera
        self.revision: object = None  # It takes up the archive's kinds again when this changes.
        since = max((stopped_at or time.time()) - QUIET_S, time.time() - MAX_BACKLOG_S)
        recent = (stopped_at or 0) - FILE_S - REMEMBERED_S
        self.source: StreamSource | FolderSource
        if settings.address:
            records = store.recordings.all(camera.id, details=False)
            # Older ones are waiting for a scan that reads them again, and are no news.
            unread = sorted(
                r.path for r in records if r.is_own and r.state == "waiting" and r.start > recent
            )
            self.source = StreamSource(settings.address, own_folder(store, name), unread)
        else:
            assert settings.folder
            self.source = FolderSource(settings.folder, settings.pattern, since)
        self.health = Health(store.folder, dispatcher, settings.trial)
        raised = store.alerts.raised_since(camera.id, recent)
        self._alerter, self._dispatcher = Alerter(store, raised), dispatcher
        tracker = Detector() if settings.people else None
        self._perceivers = default_perceivers(tracker=tracker, proposer=self._alerter.proposer)
        self._recordings = LiveRecordings(
            store.folder, tracker.model.identity() if tracker else "", since
        )
        self._alerter.configure(store, camera)
        self._reader = Reader(
            self.source.is_growing, self._alerter.needs_pictures, self._perceivers.settings
        )
        self._clips = AlertClips(self._reader.replay)
        self._ends_at, self._alerts = math.inf, 0
        self._started_at, self._failure, self._failed_at = time.monotonic(), "", 0.0

    def finish(self) -> None:
        """Stop recording, and end once what has been recorded is read, or soon in any case."""
        self.source.close()
        self._ends_at = time.monotonic() + FINISH_S

    def run(self) -> None:
        self._started_at = time.monotonic()
        self._reader.caught_up()
        while self._ends_at == math.inf:
            try:
                self._watch()
            except Exception as error:  # Whatever it is, it must be reported and tried again.
                if not isinstance(error, VedetteError | OSError):
                    log.exception("%s: an unexpected error", self.camera.name)
                self._fail(f"its analysis stopped: {error}")
                time.sleep(RETRY_S / 2)

    def _fail(self, cause: str) -> None:
        self._failure, self._failed_at = cause, time.monotonic()
        if self._recordings.record:
            self.source.give_up(self._recordings.record.path)

    def _watch(self) -> None:
        with open_archive(self._recordings.archive) as store:
            applied, applied_at = (self.camera, self.revision), time.monotonic()
            self._configure(store)
            for result in analyse_live(self._jobs(), self._reader, self._perceivers):
                self._take(store, result)
                now = self.camera, self.revision
                if now != applied or time.monotonic() - applied_at > RELEARN_S:
                    applied, applied_at = now, time.monotonic()
                    self._configure(store)
                if time.monotonic() > self._ends_at:
                    return

    def _configure(self, store: Archive) -> None:
        with suppress(VedetteError):  # The watcher reports a mistake, which must not blind it.
            self._alerter.configure(store, self.camera)
            self._reader.keeps_pictures = self._alerter.needs_pictures

    def _jobs(self) -> Iterator[Job]:
        while (path := self.source.next_file()) or self._ends_at == math.inf:
            if path is None:
                self._reader.caught_up()
                time.sleep(0.05)
                continue
            with suppress(FileNotFoundError):
                if record := self._recordings.open(path, self.camera, self.source.is_own):
                    yield job_of(record)

    def _take(self, store: Archive, result: Result) -> None:
        record, mark = self._recordings.advance(result, self.camera), result.mark
        # A connection that ends at once leaves an empty file, and has been reported as down.
        # A file that has gone is being renamed, and comes again.
        is_expected = (
            not self.source.is_growing(record.path)
            if self.source.is_own
            else not record.path.exists()
        )
        if mark.refusal and not is_expected:
            self._fail(f"{record.path.name}: {mark.refusal}")
        found = self._alerter.add(store, result, record, self._reader.recent)
        for erasure in store.erasures.find(recording_id=record.id):
            self._reader.replay.drop(*erasure.span)
        for new in found:
            self._raise(store, new, record)
        self._clips.complete(store, mark, record)
        self._recordings.save()

    def _raise(self, store: Archive, new: NewAlert, record: StoredRecording) -> None:
        found, thumbnail = new.incident, store.folder / "thumbnails" / f"{new.incident.id}.jpg"
        with suppress(OSError):
            store.thumbnail(found.id, new.jpeg)
        clip = self._clips.start(store, found.id, found.start - record.start, record)
        shown = as_incident(found, new.recordings, thumbnail, [])
        alert = incident_alert(store.folder, found, shown, new.jpeg, clip)
        self._dispatcher.raise_alert(replace(alert, trial=self.settings.trial))
        self._alerts += 1

    def check(self, camera: Camera, revision: object, erased: set[Path]) -> None:
        """`erased` are the files from which something is to be cut once they are closed."""
        self.camera, self.revision = camera, revision
        self.source.tend(camera.blackout)
        for path in erased:
            self.source.close_early(path)
        self.health.update(camera, *self._diagnose())

    def status(self, thresholds: dict[str, float]) -> CameraStatus:
        reader, record = self._reader, self._recordings.record
        return CameraStatus(
            self.camera.name,
            self.health.state,
            self.health.reason,
            self.settings.trial,
            thresholds,
            record.id if record and record.state == "waiting" else None,
            round(reader.lag_s, 1),
            round(reader.watched_s, 1),
            round(reader.shed_s, 1),
            self._alerts,
            self.camera.id,
        )

    def _diagnose(self) -> tuple[State, str, float]:
        """Its state, the reason, and for how long it has been so."""
        now, vitals, patience_s = time.monotonic(), self._reader.vitals, self.settings.patience_s
        unheard_s, unseen_s = now - self.source.heard_at, now - (vitals.seen_at or self._started_at)
        if self.source.error or unheard_s > patience_s:
            return "down", self.source.error or "it sends nothing", max(unheard_s, 0.0)
        if now - self._failed_at < RETRY_S and self._failure:
            return "failing", self._failure, 0.0
        if self._reader.lag_s > (CAUGHT_UP_S if self.health.state == "behind" else BEHIND_S):
            return (
                "behind",
                "the machine cannot keep up, so alerts come late, and footage may be skipped",
                0.0,
            )
        # Packets must have gone on coming, or a stream that has just stalled would be blamed.
        if self.source.is_own and unseen_s - max(unheard_s, 0.0) > patience_s + 2:
            return "down", "it sends no picture that can be decoded, or no keyframe", unseen_s
        if vitals.seen_at is None or (
            self.source.is_own and self.health.state == "down" and unseen_s > 2
        ):
            return "starting", "", 0.0
        if vitals.is_covered:
            return "covered", "it shows nothing: it is covered, or it is too dark", COVERED_AFTER_S
        if vitals.is_frozen(self.settings.frozen_after_s):
            return "frozen", "its picture does not change at all", self.settings.frozen_after_s
        if self._recordings.problem:
            return "failing", self._recordings.problem, 0.0
        return "ok", "", 0.0
