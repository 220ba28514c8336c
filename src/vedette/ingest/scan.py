"""Scan recordings into an archive."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

from vedette.archive.recordings import StoredRecording
from vedette.archive.store import Archive, archive_folder, open_archive
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.progress import OnProgress, Progress, no_progress
from vedette.events.actions import name_actions
from vedette.events.kinds import write_kinds_template
from vedette.events.proposals import default_perceivers
from vedette.ingest.cluster import analyse_on, connected
from vedette.ingest.coverage import Coverage, coverage_of
from vedette.ingest.registry import ScanSettings, job_of, take_inventory
from vedette.ingest.saving import SAVE_EVERY_S, save_results
from vedette.networks.runtime import Precision, best_precision
from vedette.perception.appearance import start_loading
from vedette.perception.lanes import analyse_in_lanes
from vedette.perception.people.detector import Detector
from vedette.perception.pipeline import Result
from vedette.perception.reading import Job
from vedette.retrieval.people_index import people_index
from vedette.retrieval.stills import add_stills
from vedette.review.cameras import find_time_zone, in_time_order, runs_into
from vedette.video.files import find_files

# In a long scan, people and search catch up this often.
REFRESH_EVERY_S = 300.0


@dataclass(frozen=True)
class ScanReport:
    """`coverage` holds every recording under the paths, whether this scan read it or not."""

    coverage: list[Coverage]
    read: list[Path]
    moved: list[Path]
    sidecars: list[Path]
    precision: Precision
    elapsed_s: float

    @property
    def refused(self) -> list[Coverage]:
        return [entry for entry in self.coverage if entry.status == "refused"]


def scan(
    paths: PathLike | Iterable[PathLike],
    *,
    archive: PathLike | None = None,
    camera: str | None = None,
    zone: str | None = None,
    gate: bool = True,
    people: bool = True,
    detector: str | None = None,
    restore: bool = False,
    precision: Precision | None = None,
    cluster: str | None = None,
    on_progress: OnProgress = no_progress,
) -> ScanReport:
    """Read the new and changed recordings under `paths`, and store what moves in them.

    `camera` puts them all under one name, and `zone` sets their cameras' time zone.
    With `gate` off, idle time is decoded too. With `people` off, nobody is tracked or described;
    `detector` is a hub name or a folder. `restore` reads again what was forgotten.
    `cluster` is the address of a Ray cluster whose nodes see the same paths.
    A file that cannot be read raises nothing: it is in the report, with its cause.
    """
    started = time.monotonic()
    if precision not in (None, "int8", "float"):
        raise UsageError(f"precision must be int8 or float, not {precision!r}")
    if detector and not people:
        raise UsageError("a detector has no use with people turned off")
    finder = Detector(detector, precision) if people else None
    if finder and detector:
        finder.load()  # A wrong name must fail before any stored track makes way for it.
    identity = finder.model.identity() if finder else ""
    settings = ScanSettings(
        camera, zone and find_time_zone(zone), gate, identity, bool(detector), restore
    )
    make_perceivers = partial(default_perceivers, precision or best_precision(), finder, people)
    named = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    on_progress(Progress("Looking for recordings"))
    found = find_files(named, leave_out=archive_folder(archive))
    if not found.videos and not found.unreadable:
        raise UsageError(f"there are no recordings in {', '.join(map(str, named))}")
    in_scan = {*found.videos, *found.unreadable}
    with (
        nullcontext() if cluster is None else connected(cluster) as ray,
        open_archive(archive, create=True) as store,
        store.sole_scan(lambda: on_progress(Progress("Waiting for another scan to end"))),
    ):
        write_kinds_template(store.folder)
        moved = take_inventory(store, found, settings)
        jobs = _plan(store, in_scan)
        waiting = {job: record for job, record in jobs.items() if record.state == "waiting"}
        if waiting:
            on_progress(Progress("Loading the models (the first time, fetching them)"))
            start_loading()  # Beside the decoding, and not after it.
            results = (
                analyse_on(ray, jobs, make_perceivers, gate)
                if ray
                else analyse_in_lanes(jobs, make_perceivers(), gate)
            )
            with closing(results):  # A traceback must not keep the readers waiting.
                _store_results(store, results, waiting, on_progress)
        refresh_archive(store, on_progress)
        return ScanReport(
            coverage=[entry for entry in coverage_of(store) if entry.file in in_scan],
            read=[job.path for job in waiting],
            moved=sorted(moved),
            sidecars=found.sidecars,
            precision=precision or best_precision(),
            elapsed_s=time.monotonic() - started,
        )


def refresh(*, archive: PathLike | None = None, on_progress: OnProgress = no_progress) -> None:
    """Apply new models to what is stored, and decode active spans for those that name actions."""
    with open_archive(archive) as store:
        refresh_archive(store, on_progress)


def refresh_archive(store: Archive, on_progress: OnProgress) -> None:
    name_actions(store, on_progress)
    people_index(store, on_progress)
    add_stills(store, on_progress)


def _plan(store: Archive, paths: set[Path]) -> dict[Job, StoredRecording]:
    """The waiting files in order. The end of a finished file leads into the one that follows it."""
    cameras = store.cameras()
    jobs = {}
    previous = None
    for record in in_time_order(store.recordings(), cameras):
        camera = cameras[record.camera]
        if record.state == "waiting" and record.path in paths:
            if previous and not record.scanned_s and runs_into(previous, record, camera):
                jobs[job_of(previous, camera)] = previous
            jobs[job_of(record, camera)] = record
        previous = record
    return jobs


def _store_results(
    store: Archive,
    results: Iterable[Result],
    records: dict[Job, StoredRecording],
    on_progress: OnProgress,
) -> None:
    """The results of several jobs may come mixed."""
    bytes_total, bytes_done = sum(record.size for record in records.values()), 0
    bytes_read: dict[Job, int] = defaultdict(int)
    unsaved: dict[Job, list[Result]] = defaultdict(list)
    track_ids: WeakKeyDictionary[object, int] = WeakKeyDictionary()
    saved_at = refreshed_at = time.monotonic()
    for result in results:
        mark, job = result.mark, result.mark.job
        if job not in records:
            continue
        unsaved[job].append(result)
        if mark.is_final or time.monotonic() - saved_at > SAVE_EVERY_S:
            with store.transaction():
                for each, found in unsaved.items():
                    save_results(store, records[each].id, found, track_ids)
            unsaved, saved_at = defaultdict(list), time.monotonic()
        if time.monotonic() - refreshed_at > REFRESH_EVERY_S:
            refresh_archive(store, no_progress)
            refreshed_at = time.monotonic()
        reached = records[job].size if mark.is_final else min(mark.bytes_read, records[job].size)
        bytes_done, bytes_read[job] = bytes_done + reached - bytes_read[job], reached
        on_progress(Progress(job.path.name, bytes_done, bytes_total))
