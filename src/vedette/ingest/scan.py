"""Scan recordings into an archive."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from vedette.archive import Archive, archive_folder, open_archive
from vedette.archive.erasures import carry_erasures
from vedette.archive.recordings import StoredRecording
from vedette.archive.timelines import in_time_order, runs_into
from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.progress import OnProgress, Progress, no_progress
from vedette.core.tables import check_name
from vedette.core.time_zones import find_time_zone
from vedette.events.kind_files import kinds, write_kinds_template
from vedette.events.proposals import KindProposer, default_perceivers
from vedette.ingest.cluster import analyse_on, connected
from vedette.ingest.coverage import Coverage, coverage_of
from vedette.ingest.inventory import (
    ScanSettings,
    files_being_watched,
    take_inventory,
    unfinished_files,
)
from vedette.ingest.opinions import name_actions, verify_stored
from vedette.ingest.registry import holds, modified_ns
from vedette.ingest.saving import SAVE_EVERY_S, save_results
from vedette.ingest.stages import Reading, job_of
from vedette.networks.runtime import Precision, best_precision
from vedette.perception.appearance import start_loading
from vedette.perception.lanes import analyse_in_lanes
from vedette.perception.people.detector import Detector
from vedette.perception.pipeline import Result
from vedette.perception.reading import Job
from vedette.retrieval.people_index import people_index
from vedette.retrieval.stills import add_stills
from vedette.video.files import FoundFiles, find_files

# In a long scan, people and search catch up this often.
REFRESH_EVERY_S = 300.0
REPLACED = "it was overwritten during the scan; run the scan again"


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
    paths: PathLike | Iterable[PathLike] | None = None,
    *,
    archive: PathLike | None = None,
    camera: str | None = None,
    zone: str | None = None,
    gate: bool = True,
    people: bool = True,
    detector: str | None = None,
    restore: bool = False,
    again: bool = False,
    precision: Precision | None = None,
    cluster: str | None = None,
    kinds_file: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> ScanReport:
    """Read the new and changed recordings under `paths`, and store what moves in them.

    What is missing or outdated is made in place; with no `paths`, that is done for the whole
    archive, each file with the options that it was read with. `again` reads every file anew.
    `camera` puts them all under one name, and `zone` sets their cameras' time zone.
    With `gate` off, idle time is decoded too. With `people` off, nobody is tracked or described;
    `detector` is a hub name or a folder. `restore` reads again what was forgotten.
    `cluster` is the address of a Ray cluster whose nodes see the same paths.
    The kinds in `kinds_file` are verified in place of the archive's own.
    A file that cannot be read raises nothing: it is in the report, with its cause.
    """
    started = time.monotonic()
    if precision not in (None, "int8", "float"):
        raise UsageError(f"precision must be int8 or float, not {precision!r}")
    if detector and not people:
        raise UsageError("a detector has no use with people turned off")
    if paths is None and (camera or zone or detector or restore or not (gate and people)):
        raise UsageError("give the files or folders that these options are for")
    finder = _loaded_detector(detector, precision) or (
        Detector(None, precision) if people else None
    )
    settings = ScanSettings(
        Reading(gate, finder.model.identity() if finder else "", people),
        None if camera is None else check_name(camera, "a camera"),
        zone and find_time_zone(zone),
        bool(detector),
        restore,
        again,
    )
    found = FoundFiles() if paths is None else _find(paths, archive, on_progress)
    in_scan = {*found.videos, *found.unreadable}
    with (
        nullcontext() if cluster is None else connected(cluster) as ray,
        open_archive(archive, create=bool(in_scan)) as store,
        store.sole("scan", lambda: on_progress(Progress("Waiting for another scan to end"))),
    ):
        write_kinds_template(store.folder)
        proposer = KindProposer(kinds(archive=store.folder, kinds_file=kinds_file))
        read = partial(_read, store, precision or best_precision(), proposer, ray, on_progress)
        if in_scan:
            watched = files_being_watched(store)
            found.videos = [path for path in found.videos if path not in watched]
            moved = take_inventory(store, found, settings)
            files = read(settings.reading, finder, in_scan - watched)
        else:
            moved, files = set(), []
            for reading, own in unfinished_files(store, again).items():
                finder = _loaded_detector(reading.detector.partition(" [(")[0], precision)
                settings = ScanSettings(reading, again=again, are_named=False)
                moved |= take_inventory(store, FoundFiles(own), settings)
                files += read(reading, finder, set(own))
            in_scan = {record.path for record in store.recordings.all(details=False)}
        stored = (each for each in store.recordings.all(details=False) if each.path in in_scan)
        verify_stored(store, stored, proposer, precision, on_progress)
        refresh_archive(store, on_progress)
        return ScanReport(
            coverage=[entry for entry in coverage_of(store) if entry.file in in_scan],
            read=files,
            moved=sorted(moved),
            sidecars=found.sidecars,
            precision=precision or best_precision(),
            elapsed_s=time.monotonic() - started,
        )


def _loaded_detector(name: str | None, precision: Precision | None) -> Detector | None:
    """A wrong name must fail before any stored track makes way for it."""
    if not name:
        return None
    (detector := Detector(name, precision)).load()
    return detector


def _find(
    paths: PathLike | Iterable[PathLike], archive: PathLike | None, on_progress: OnProgress
) -> FoundFiles:
    named = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    on_progress(Progress("Looking for recordings"))
    found = find_files(named, leave_out=archive_folder(archive))
    if not found.videos and not found.unreadable:
        raise UsageError(f"there are no recordings in {', '.join(map(str, named))}")
    return found


def _read(
    store: Archive,
    precision: Precision,
    proposer: KindProposer,
    ray: Any,
    on_progress: OnProgress,
    reading: Reading,
    finder: Detector | None,
    paths: set[Path],
) -> list[Path]:
    """Read those of the files that are waiting, and return them."""
    jobs = _plan(store, paths)
    waiting = {job: record for job, record in jobs.items() if record.state == "waiting"}
    if waiting:
        on_progress(Progress("Loading the models (the first time, fetching them)"))
        start_loading()  # Beside the decoding, and not after it.
        make_perceivers = partial(default_perceivers, precision, finder, reading.people, proposer)
        results = (
            analyse_on(ray, jobs, make_perceivers, reading.gate)
            if ray
            else analyse_in_lanes(jobs, make_perceivers(), reading.gate)
        )
        with closing(results):  # A traceback must not keep the readers waiting.
            _store_results(store, results, waiting, on_progress)
    return [job.path for job in waiting]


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
    jobs = {}
    previous = None
    for record in in_time_order(store.recordings.all(details=False)):
        if record.state == "waiting" and record.path in paths:
            if previous and not record.scanned_s and runs_into(previous, record):
                carry_erasures(store, previous, record)
                if holds(previous.path, previous):
                    jobs[job_of(previous)] = previous
            jobs[job_of(record)] = record
        previous = record
    return jobs


def _was_replaced(record: StoredRecording) -> bool:
    """Whether what has just been read was other footage, written since the scan began."""
    with suppress(OSError):
        is_untouched = modified_ns(record.path.stat()) == record.modified_ns
        return not (record.is_own or is_untouched or record.content.is_in(record.path))
    return False


def _store_results(
    store: Archive,
    results: Iterable[Result],
    records: dict[Job, StoredRecording],
    on_progress: OnProgress,
) -> None:
    """The results of several jobs may come mixed."""
    bytes_total, bytes_done = sum(record.content.size for record in records.values()), 0
    bytes_read: dict[Job, int] = defaultdict(int)
    unsaved: dict[Job, list[Result]] = defaultdict(list)
    track_ids: WeakKeyDictionary[object, int] = WeakKeyDictionary()
    saved_at = refreshed_at = time.monotonic()
    for result in results:
        mark, job = result.mark, result.mark.job
        if job not in records:
            continue
        if mark.is_final and _was_replaced(records[job]):
            unsaved.pop(job, None)
            with store.transaction():
                store.recordings.clear_results(records[job].id)
                store.recordings.save(
                    replace(records[job].unread(), state="refused", refusal=REPLACED)
                )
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
        size = records[job].content.size
        reached = size if mark.is_final else min(mark.bytes_read, size)
        bytes_done, bytes_read[job] = bytes_done + reached - bytes_read[job], reached
        on_progress(Progress(job.path.name, bytes_done, bytes_total))
