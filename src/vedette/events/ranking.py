"""Keep the archive's incidents in step with its moments, tracks, kinds, policies and verdicts."""

from collections import deque
from collections.abc import Container, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock
from threadpoolctl import threadpool_limits

from vedette.archive import Archive, read_archive
from vedette.archive.erasures import erased_on
from vedette.archive.incidents import StoredIncident
from vedette.archive.timelines import Timeline
from vedette.core.machine import cores
from vedette.core.progress import OnProgress, Progress, no_progress
from vedette.events.detector import IncidentDetector
from vedette.events.kinds import Kind
from vedette.events.rivals import PLACE, joined
from vedette.events.scorers import Columns, Scorers
from vedette.events.stale import Part, stale_parts
from vedette.events.teaching import apply_teaching, verdict_on

# With more, they would wait for the one that stores what they find.
WORKERS = min(cores(), 8)
BLOCKS_AT_ONCE = 32


def update_ranking(
    store: Archive,
    scorers: Scorers,
    only: Container[int] | None = None,
    on_progress: OnProgress = no_progress,
) -> None:
    """Score again the kinds that are out of date, in all recordings or in those in `only`."""
    with FileLock(store.derived("ranking.lock")):
        if parts := stale_parts(store, scorers, only):
            _reuse_memory()
            # Each worker has a core, so the threads of the matrix library would be in its way.
            with threadpool_limits(1, "blas"), ThreadPoolExecutor(WORKERS) as pool:
                on_progress(Progress("Ranking incidents", 0, len(parts)))
                for done, found in enumerate(_in_order(pool, store.folder, scorers, parts)):
                    _store(store, parts[done], found.result())
                    on_progress(Progress("Ranking incidents", done + 1, len(parts)))
        apply_teaching(store, scorers)


def replayed(
    store: Archive, timeline: Timeline, columns: Columns, kinds: Iterable[Kind]
) -> IncidentDetector:
    """A detector that has been fed what is stored of a timeline, as far as these kinds need it."""
    detector, has_rule = IncidentDetector(timeline, columns), any(kind.rule for kind in kinds)
    for record, offset_s in zip(timeline.recordings, timeline.offsets_s.tolist(), strict=True):
        stored = store.moments.joined(record.id, BLOCKS_AT_ONCE)
        for blocks, moments in stored if columns.kinds else ():
            detector.add_moments(moments, offset_s, blocks)
        for path in store.tracks.paths(record.id) if has_rule else ():
            detector.add_path(path.track_id, path.label, path.rows, offset_s)
    return detector


def _reuse_memory() -> None:
    """Scoring makes and drops arrays of a few MB, and glibc would ask the system for each afresh.

    It keeps freed memory in proportion to the largest block, of up to 32 MB, that it has freed.
    """
    np.empty(30_000_000, np.uint8)


def _in_order(
    pool: ThreadPoolExecutor, archive: Path, scorers: Scorers, parts: Sequence[Part]
) -> Iterator[Future[list[StoredIncident]]]:
    """Only a few parts are started ahead, which bounds memory and the time that stopping takes."""
    started: deque[Future[list[StoredIncident]]] = deque()
    for part in parts:
        columns = scorers.columns(part.timeline.camera, part.policies)
        started.append(pool.submit(_find, archive, part, columns))
        if len(started) > WORKERS:
            yield started.popleft()
    yield from started


def _find(archive: Path, part: Part, columns: Columns) -> list[StoredIncident]:
    if not part.policies:
        return []
    with read_archive(archive) as store, store.transaction(write=False):
        detector = replayed(store, part.timeline, columns, part.policies)
        erased = erased_on(store, part.timeline)
        near = {record.id for record in part.timeline.recordings}
        confirmed = [e for e in store.annotations.find(says="confirmed") if e.recording_id in near]
    return detector.incidents(part.policies, part.timeline.camera.zones, erased, True, confirmed)


def _store(store: Archive, part: Part, found: list[StoredIncident]) -> None:
    with store.transaction():
        near = {record.id for record in part.timeline.recordings}
        found = _joined_with_kept(store, part, near, found)
        said = [each for each in store.annotations.find() if each.recording_id in near]
        judged = {each.recording_id for each in said}
        for n, each in enumerate(found):
            if each.recording_id in judged or each.peak_recording_id in judged:
                found[n] = replace(each, verdict=verdict_on(each, said))
        store.incidents.replace(part.versions, [(k.name, k.model) for k in part.kept], found)


def _joined_with_kept(
    store: Archive, part: Part, near: set[int], found: list[StoredIncident]
) -> list[StoredIncident]:
    """The part's own share of what was found. A kind that was not ranked again may gain a rival."""
    if kept := store.incidents.of_kinds(near, [k.name for k in part.kept if k.model is None]):
        every = joined(kept + found, [*part.kept, *part.policies])
        for old, new in zip(kept, every, strict=False):
            if new != old and new.recording_id in part.versions:
                store.incidents.update(new.id, **{n: getattr(new, n) for n in (*PLACE, "alert")})
        found = every[len(kept) :]
    return [each for each in found if each.recording_id in part.versions]
