"""One live camera: its files go through the scan's pipeline, and incidents become alerts."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

from vedette.archive.recordings import Camera
from vedette.archive.store import Archive, open_archive
from vedette.archive.watch_status import CameraStatus, State
from vedette.core.errors import VedetteError
from vedette.events.kinds import UNUSUAL, kinds
from vedette.events.scorers import Scorers
from vedette.ingest.registry import job_of
from vedette.live.alert_clips import AlertClips
from vedette.live.alerting import Spotted, Spotter
from vedette.live.alerts import CLIPS
from vedette.live.dispatch import Dispatcher
from vedette.live.folder_source import FolderSource
from vedette.live.health import Health
from vedette.live.messages import alert_id, make_alert
from vedette.live.reader import Reader
from vedette.live.recordings import Ledger
from vedette.live.settings import CameraSettings
from vedette.live.stream_source import StreamSource
from vedette.live.vitals import COVERED_AFTER_S
from vedette.perception.pipeline import Perceivers, Result, analyse_live
from vedette.perception.reading import Job, Watermark

BEHIND_S, CAUGHT_UP_S = 10.0, 3.0
RELEARN_S, RETRY_S, FINISH_S = 600.0, 5.0, 2.0

log = logging.getLogger(__name__)


class LiveCamera(threading.Thread):
    """The watcher keeps `camera` up to date with the archive, and calls `check` twice a second."""

    def __init__(
        self,
        settings: CameraSettings,
        camera: Camera,
        source: StreamSource | FolderSource,
        perceivers: Perceivers,
        spotter: Spotter,
        ledger: Ledger,
        dispatcher: Dispatcher,
    ) -> None:
        super().__init__(daemon=True)
        self.settings, self.camera, self.source = settings, camera, source
        self.health = Health(ledger.archive, dispatcher, settings.trial)
        self._perceivers, self._spotter = perceivers, spotter
        self._ledger, self._dispatcher = ledger, dispatcher
        self._reader = Reader(source.is_growing, spotter.needs_pictures)
        self._clips = AlertClips(ledger.archive / CLIPS, self._reader.replay)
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
        if self._ledger.record:
            self.source.give_up(self._ledger.record.path)

    def _watch(self) -> None:
        with open_archive(self._ledger.archive) as store:
            scorers, learnt_at = self._scorers(store), time.monotonic()
            for result in analyse_live(self._jobs(), self._reader, self._perceivers):
                if time.monotonic() - learnt_at > RELEARN_S:
                    learnt_at = time.monotonic()
                    with suppress(VedetteError):  # A mistake in kinds.toml must not blind it.
                        scorers = self._scorers(store)
                self._take(result, scorers)
                if time.monotonic() > self._ends_at:
                    return

    def _scorers(self, store: Archive) -> Scorers:
        is_wanted = any(kind.name == UNUSUAL for kind in self._spotter.kinds)
        known = kinds(archive=store.folder)
        return Scorers(store, [kind for kind in known if is_wanted or kind.name != UNUSUAL])

    def _jobs(self) -> Iterator[Job]:
        while (path := self.source.next_file()) or self._ends_at == math.inf:
            if path is None:
                self._reader.caught_up()
                time.sleep(0.05)
                continue
            with suppress(FileNotFoundError):
                if record := self._ledger.open(path, self.camera, self.source.is_own):
                    yield job_of(record, self.camera)

    def _take(self, result: Result, scorers: Scorers) -> None:
        record, mark = self._ledger.record, result.mark
        assert record
        # A connection that ends at once leaves an empty file, and has been reported as down.
        if mark.refusal and (not self.source.is_own or self.source.is_growing(record.path)):
            self._fail(f"{record.path.name}: {mark.refusal}")
        zero = record.wall_time(self.camera).timestamp()
        for spotted in self._spotter.add(result, zero, self.camera, scorers, self._reader.recent):
            times = (
                datetime.fromtimestamp(t, ZoneInfo(self.camera.zone))
                for t in (spotted.start, spotted.end)
            )
            if any(map(self.settings.schedule.holds, times)):
                self._raise(spotted, mark, zero)
        self._clips.complete(mark, zero)
        self._ledger.add(result)

    def _raise(self, found: Spotted, mark: Watermark, zero: float) -> None:
        record, kind = self._ledger.record, found.kind
        assert record
        name = alert_id(self.camera.name, f"{kind.name} {kind.model} {found.box}", found.start)
        thumbnail = None
        with suppress(VedetteError, OSError), open_archive(self._ledger.archive) as store:
            thumbnail = store.thumbnail(name, found.jpeg)
        start_s, peak_s, end_s = (
            round(max(t - zero, 0), 2) for t in (found.start, found.peak, found.end)
        )
        facts = {
            "id": name,
            "score": round(found.score, 4),
            "measured": kind.measured,
            "model": kind.model,
            "recording": record.id,
            "file": record.path,
            "files": [record.path],
            "start_s": start_s,
            "peak_s": peak_s,
            "end_s": end_s,
            "time_source": record.time_source,
            "box": found.box,
            "thumbnail": thumbnail,
            "clip": self._clips.start(name, found.start, mark, zero),
        }
        is_trial = self.settings.trial
        alert = make_alert(
            self.camera, kind.name, found.start, found.end, is_trial, found.jpeg, **facts
        )
        self._dispatcher.raise_alert(alert)
        self._alerts += 1

    def check(self) -> None:
        self.source.tend(self.camera.blackout)
        self.health.update(self.camera, *self._diagnose())

    def status(self) -> CameraStatus:
        reader, record = self._reader, self._ledger.record
        return CameraStatus(
            self.camera.name,
            self.health.state,
            self.health.reason,
            self.settings.trial,
            {kind.name: kind.threshold for kind in self._spotter.kinds},
            record.id if record and record.state == "waiting" else None,
            round(reader.lag_s, 1),
            round(reader.watched_s, 1),
            round(reader.shed_s, 1),
            self._alerts,
        )

    def _diagnose(self) -> tuple[State, str, float]:
        """Its state, the reason, and for how long it has been so."""
        now, vitals, patience_s = time.monotonic(), self._reader.vitals, self.settings.down_after_s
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
        if self.source.is_own and unseen_s > patience_s + 2:
            return "down", "it sends no picture that can be decoded, or no keyframe", unseen_s
        if vitals.seen_at is None or (
            self.source.is_own and self.health.state == "down" and unseen_s > 2
        ):
            return "starting", "", 0.0
        if vitals.is_covered:
            return "covered", "it shows nothing: it is covered, or it is too dark", COVERED_AFTER_S
        if vitals.is_frozen(self.settings.frozen_after_s):
            return "frozen", "its picture does not change at all", self.settings.frozen_after_s
        if self._ledger.problem:
            return "failing", self._ledger.problem, 0.0
        return "ok", "", 0.0
