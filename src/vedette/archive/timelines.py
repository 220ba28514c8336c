"""One camera's recordings end to end, with their stored moments scored."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np
from numpy.typing import NDArray

from vedette.archive.incidents import KindKey
from vedette.archive.recordings import Camera, StoredRecording
from vedette.archive.store import Archive
from vedette.core.zones import Zone, are_watched
from vedette.events.kinds import Kind
from vedette.perception.moments import Moments
from vedette.perception.steps import MAX_REACH_STEPS
from vedette.review.cameras import in_time_order, runs_into

BATCH_MOMENTS, BLOCKS_AT_ONCE = 2048, 32
CONTEXT_S = MAX_REACH_STEPS + 5
# Footage this close to a recording is ranked with it, so an incident at its edge stays whole.
MARGIN_S = 600
BREAK_S = MARGIN_S + 1

Scores = NDArray[np.float32]


@dataclass(frozen=True)
class Columns:
    """Any thread can score with these. Each gives (moments, kinds), and `stored` comes last."""

    kinds: list[Kind]
    worked_out: Callable[[Moments, NDArray[np.float64]], Scores]  # Given their Unix times too.
    stored: Callable[[Archive, Mapping[int, int]], Scores]  # Given the sizes of blocks, by id.


@dataclass(frozen=True)
class Timeline:
    """`offsets_s` says where each recording starts.

    A break in the footage takes `BREAK_S` or a little more, so short clips are scored many at a
    time and yet stay apart.
    """

    camera: Camera
    recordings: list[StoredRecording]
    offsets_s: NDArray[np.float64]

    @cached_property
    def ends_s(self) -> NDArray[np.float64]:
        return self.offsets_s + [record.scanned_s for record in self.recordings]

    def part(self, chosen: Sequence[int]) -> "Timeline":
        return Timeline(self.camera, [self.recordings[n] for n in chosen], self.offsets_s[chosen])

    def file_at(self, times_s: NDArray[np.float64]) -> NDArray[np.intp]:
        return np.searchsorted((self.ends_s[:-1] + self.offsets_s[1:]) / 2, times_s, side="right")

    def runs_into(self, index: int) -> bool:
        """Whether that recording carries on from the one before."""
        return index > 0 and bool(self.offsets_s[index] == self.ends_s[index - 1])


@dataclass(frozen=True)
class ScoredTimeline(Timeline):
    """Times in `facts` are seconds of the timeline."""

    zeros: NDArray[np.float64]  # The Unix time of second 0, by each recording's clock.
    facts: NDArray[np.void]
    moved_boxes: NDArray[np.float32]
    scores: dict[KindKey, Scores]
    origins: NDArray[np.int64]  # (moments, 3): index of the recording, block id, row in the block.


def timelines(store: Archive) -> Iterator[Timeline]:
    cameras = store.cameras()
    ordered = in_time_order(store.recordings(details=False), cameras)
    for name, own in groupby(ordered, lambda record: record.camera):
        records, offsets_s = list(own), [0.0]
        for record, following in pairwise(records):
            end_s = offsets_s[-1] + record.scanned_s
            # After a break, steps count from the start of the file again.
            is_joined = runs_into(record, following, cameras[name])
            offsets_s.append(end_s if is_joined else math.ceil(end_s + BREAK_S))
        yield Timeline(cameras[name], records, np.array(offsets_s))


def score_timeline(store: Archive, timeline: Timeline, columns: Columns) -> ScoredTimeline | None:
    """None if it has no moments. Vectors are dropped batch by batch, so memory stays small."""
    records, camera, offsets_s = timeline.recordings, timeline.camera, timeline.offsets_s
    zeros = np.array([record.wall_time(camera).timestamp() for record in records]) - offsets_s
    sizes: dict[int, int] = {}
    files: list[int] = []

    def pieces() -> Iterator[Moments]:
        for index, record in enumerate(records):
            for own_sizes, moments in store.moments.joined(record.id, BLOCKS_AT_ONCE):
                sizes.update(own_sizes)
                files.extend([index] * len(own_sizes))
                yield moments.shifted(offsets_s[index])

    facts, moved, scores = [], [], []
    for batch, wanted in _batches(pieces()):
        ends_s = batch.facts["end_s"]
        wall_times_s = ends_s + zeros[timeline.file_at(ends_s - 1e-6)]
        scores.append(columns.worked_out(batch, wall_times_s)[wanted])
        facts.append(batch.facts[wanted])
        moved.append(batch.moved_boxes[wanted])
    if not facts:
        return None
    counts = np.array(list(sizes.values()))
    origins = np.stack([files, list(sizes), counts - counts.cumsum()], axis=1).repeat(counts, 0)
    origins[:, 2] += np.arange(len(origins))
    by_kind = np.hstack([np.concatenate(scores), columns.stored(store, sizes)]).T.copy()
    return ScoredTimeline(
        camera,
        records,
        offsets_s,
        zeros,
        np.concatenate(facts),
        np.concatenate(moved),
        {(k.name, k.model): column for k, column in zip(columns.kinds, by_kind, strict=True)},
        origins,
    )


def within_zones(timeline: ScoredTimeline, zones: tuple[Zone, ...]) -> ScoredTimeline:
    """No kind has anything to say about a moment that is not watched."""
    is_watched = are_watched(zones, timeline.moved_boxes)
    scores = {key: np.where(is_watched, column, np.nan) for key, column in timeline.scores.items()}
    return replace(timeline, scores=scores)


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
