"""One camera's contiguous recordings, with their stored moments scored."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedette.analysis.cameras import in_time_order, runs_into
from vedette.archive.records import Camera, StoredRecording
from vedette.archive.store import Archive
from vedette.perception.encoder import EXTRACTOR
from vedette.perception.moments import Moments


@dataclass(frozen=True)
class Timeline:
    camera: Camera
    recordings: list[StoredRecording]


@dataclass(frozen=True)
class ScoredTimeline(Timeline):
    """Times in `facts` count from the start of the first recording."""

    offsets_s: NDArray[np.float64]  # Where each recording starts.
    facts: NDArray[np.void]
    scores: NDArray[np.float32]  # (moments, kinds)
    origins: NDArray[np.int64]  # (moments, 3): index of the recording, block id, row in the block.


def timelines(store: Archive) -> Iterator[Timeline]:
    cameras = store.cameras()
    run: list[StoredRecording] = []
    for record in in_time_order(store.recordings(), cameras):
        if run and not runs_into(run[-1], record, cameras[record.camera]):
            yield Timeline(cameras[run[0].camera], run)
            run = []
        run.append(record)
    if run:
        yield Timeline(cameras[run[0].camera], run)


def score_timeline(
    store: Archive, timeline: Timeline, scorer: Callable[[Moments], NDArray[np.float32]]
) -> ScoredTimeline | None:
    """None if it has no moments. Vectors are dropped block by block, so memory stays small."""
    offsets_s = np.cumsum([0.0] + [record.scanned_s for record in timeline.recordings[:-1]])
    facts, scores, origins = [], [], []
    for index, record in enumerate(timeline.recordings):
        for block_id, moments in store.blocks(record, EXTRACTOR):
            facts.append(moments.facts.copy())
            facts[-1]["start_s"] += offsets_s[index]
            facts[-1]["end_s"] += offsets_s[index]
            scores.append(scorer(moments))
            origins.append([(index, block_id, row) for row in range(len(moments))])
    if not facts:
        return None
    arrays = (np.concatenate(parts) for parts in (facts, scores, origins))
    return ScoredTimeline(timeline.camera, timeline.recordings, offsets_s, *arrays)
