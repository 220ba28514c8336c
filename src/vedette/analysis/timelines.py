"""One camera's contiguous recordings, with their stored moments scored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from vedette.analysis.cameras import in_time_order, runs_into
from vedette.archive.records import Camera, StoredRecording
from vedette.archive.store import Archive
from vedette.perception.moments import Moments
from vedette.perception.steps import MAX_REACH_STEPS
from vedette.zones import Zone, are_watched

BATCH_MOMENTS = 2048
CONTEXT_S = MAX_REACH_STEPS + 5

# From a camera's moments and their Unix times to scores of shape (moments, kinds).
Scorer = Callable[[Camera, Moments, NDArray[np.float64]], NDArray[np.float32]]
# From a block's id and size to further columns, which were stored.
Stored = Callable[[int, int], NDArray[np.float32]]


@dataclass(frozen=True)
class Timeline:
    camera: Camera
    recordings: list[StoredRecording]


@dataclass(frozen=True)
class ScoredTimeline(Timeline):
    """Times in `facts` count from the start of the first recording."""

    offsets_s: NDArray[np.float64]  # Where each recording starts.
    facts: NDArray[np.void]
    moved_boxes: NDArray[np.float32]
    scores: NDArray[np.float32]  # (moments, kinds)
    origins: NDArray[np.int64]  # (moments, 3): index of the recording, block id, row in the block.


def timelines(store: Archive) -> Iterator[Timeline]:
    cameras = store.cameras()
    run: list[StoredRecording] = []
    for record in in_time_order(store.recordings(details=False), cameras):
        if run and not runs_into(run[-1], record, cameras[record.camera]):
            yield Timeline(cameras[run[0].camera], run)
            run = []
        run.append(record)
    if run:
        yield Timeline(cameras[run[0].camera], run)


def score_timeline(
    store: Archive, timeline: Timeline, scorer: Scorer, stored: Stored
) -> ScoredTimeline | None:
    """None if it has no moments. Vectors are dropped batch by batch, so memory stays small."""
    records, camera = timeline.recordings, timeline.camera
    offsets_s = np.cumsum([0.0] + [record.scanned_s for record in records[:-1]])
    to_wall_s = np.array([record.wall_time(camera).timestamp() for record in records]) - offsets_s
    origins, known = [], []

    def blocks() -> Iterator[Moments]:
        for index, record in enumerate(records):
            for block_id, moments in store.moments.blocks(record.id):
                rows = np.arange(len(moments))
                origins.append(np.stack(np.broadcast_arrays(index, block_id, rows), axis=1))
                known.append(stored(block_id, len(moments)))
                yield moments.shifted(offsets_s[index])

    facts, moved, scores = [], [], []
    for batch, wanted in _batches(blocks()):
        ends_s = batch.facts["end_s"]
        wall_times_s = ends_s + to_wall_s[np.searchsorted(offsets_s[1:], ends_s)]
        scores.append(scorer(camera, batch, wall_times_s)[wanted])
        facts.append(batch.facts[wanted])
        moved.append(batch.moved_boxes[wanted])
    if not facts:
        return None
    arrays = (
        np.concatenate(facts),
        np.concatenate(moved),
        np.hstack([np.concatenate(scores), np.concatenate(known)]),
        np.concatenate(origins),
    )
    return ScoredTimeline(camera, records, offsets_s, *arrays)


def within_zones(timeline: ScoredTimeline, zones: tuple[Zone, ...]) -> ScoredTimeline:
    """No kind has anything to say about a moment that is not watched."""
    is_watched = are_watched(zones, timeline.moved_boxes)[:, None]
    return replace(timeline, scores=np.where(is_watched, timeline.scores, np.nan))


def _batches(blocks: Iterator[Moments]) -> Iterator[tuple[Moments, slice]]:
    """Overlapping batches, each with the rows that have all their context in it."""
    held: list[Moments] = []
    count = done = 0
    for block in blocks:
        held.append(block)
        count += len(block)
        if count - done >= BATCH_MOMENTS:
            batch = Moments.join(held)
            ends_s = batch.facts["end_s"]
            ready = int(np.searchsorted(ends_s, ends_s[-1] - CONTEXT_S))
            if ready > done:
                yield batch, slice(done, ready)
                kept = int(np.searchsorted(ends_s, ends_s[ready] - CONTEXT_S))
                held, count, done = [batch[kept:]], count - kept, ready - kept
    if count > done:
        yield Moments.join(held), slice(done, None)
