"""What a server keeps ready, so that no question waits for scoring, even while a scan writes."""

import logging
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from vedette.archive import Archive, archive_folder, read_archive
from vedette.archive.selection import Selection
from vedette.archive.watch_status import watch_status
from vedette.core.errors import VedetteError
from vedette.core.files import PathLike
from vedette.core.periods import When
from vedette.core.progress import Progress
from vedette.events.incidents import Incident, describe_incident, silenced_in, wanted_of
from vedette.events.ranking import update_ranking
from vedette.events.scorers import Scorers, settings_stamp
from vedette.ingest.scan import refresh_archive
from vedette.retrieval.search import query_vectors
from vedette.retrieval.search_index import SearchIndex
from vedette.review.overview import Overview

POLL_S = 1.0
# While a scan or a watch writes, catching up takes no more than this share of the time.
BUSY_SHARE = 0.1


@dataclass(frozen=True)
class IncidentPage:
    """`silenced` counts those that are left out only by their camera's policy."""

    total: int
    incidents: list[Incident]
    silenced: int


class ReviewSession:
    """`revision` goes up whenever answers may have changed.

    `working` says what is being caught up on, and `problem` why that last failed.
    """

    def __init__(self, archive: PathLike | None) -> None:
        self.archive: Path = archive_folder(archive)
        self.search_index = SearchIndex()
        self.revision = 0
        self.working: str | None = "Starting"
        self.problem: str | None = None
        self.is_scanning = False
        self._wake, self._stop = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)
        with read_archive(self.archive, create=True) as store:
            self.overview, self.thumbnails = Overview(store), store.outputs / "thumbnails"

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stop.set()
        self._wake.set()
        self._thread.join()

    def changed(self) -> None:
        """Catch up now, as the user is waiting."""
        self.working = self.working or "Applying your change"
        self._wake.set()

    def kind_names(self) -> list[str]:
        with read_archive(self.archive) as store:
            return list(dict.fromkeys(kind.name for kind in Scorers(store).kinds))

    def incidents(
        self,
        camera: str | None,
        since: When | None,
        until: When | None,
        kind: str | None,
        include_weak: bool,
        verdict: str | None,
        limit: int,
        offset: int,
        shortlist: bool = False,
    ) -> IncidentPage:
        with read_archive(self.archive) as store, store.transaction(write=False):
            chosen, scorers = Selection(store, camera, since, until), Scorers(store)
            wanted = wanted_of(chosen, scorers, kind, include_weak, verdict, shortlist)
            found = store.incidents.best(wanted, limit, offset)
            described = [describe_incident(store, chosen, each) for each in found]
            silenced = {} if kind or wanted.include_weak else silenced_in(store, scorers, chosen)
            return IncidentPage(store.incidents.count(wanted), described, sum(silenced.values()))

    def _work(self) -> None:
        with read_archive(self.archive) as store, suppress(InterruptedError):
            seen, rest_s = None, 0.0
            while (is_asked := self._wake.wait(rest_s)) or not self._stop.is_set():
                self._wake.clear()
                started = time.monotonic()
                self._report(None)
                self.is_scanning = store.is_running("scan")
                state = store.change_count(), self.is_scanning, settings_stamp(store)
                if is_asked or state != seen:
                    self._catch_up(store, is_first=seen is None)
                    seen = state
                status = watch_status(archive=self.archive)
                is_busy = self.is_scanning or (status and status.running)
                busy_s = (time.monotonic() - started) / BUSY_SHARE if is_busy else 0
                rest_s = min(max(POLL_S, busy_s), 60)

    def _catch_up(self, store: Archive, is_first: bool) -> None:
        try:
            update_ranking(store, Scorers(store), on_progress=self._report)
            self.overview = Overview(store)
            self.revision += 1
            if not self.is_scanning:  # A scan does this itself.
                refresh_archive(store, self._report)
            self.search_index.update(store)
            if is_first and self.overview.coverage:
                self._report(Progress("Loading search"))
                query_vectors("ready")
            self.problem = None
        except InterruptedError:
            raise
        except Exception as error:  # The page must say that what it shows may be out of date.
            if not isinstance(error, VedetteError):
                logging.getLogger(__name__).exception("cannot catch up with the archive")
            self.problem = str(error)
        self.working = "Applying your change" if self._wake.is_set() else None

    def _report(self, progress: Progress | None) -> None:
        if self._stop.is_set():
            raise InterruptedError
        if progress:
            share = f", {progress.done / progress.total:.0%}" if progress.total else ""
            self.working = progress.message + share
