"""Make what has been scanned searchable, from the pictures that the scan stored."""

from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import replace
from functools import partial

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from vedette.archive import Archive
from vedette.archive.erasures import erased_spans
from vedette.archive.stills import Still, WaitingScene
from vedette.core.batches import batches
from vedette.core.boxes import WHOLE_PICTURE, Box
from vedette.core.progress import OnProgress, Progress
from vedette.events.runs import find_runs, kept_apart
from vedette.perception.appearance import NAME, submit_still
from vedette.perception.encoder import Vectors
from vedette.perception.moments import Moments
from vedette.perception.people.tracks import boxes_at
from vedette.video.images import read_image

# Raise the number when stills would differ, and they are made again from the stored pictures.
VERSION = f"{NAME}/1"
STRETCH_S = 12.0
AT_ONCE = 20
# A unit vector's parts are small, but for a few that hardly vary. Those are clipped.
BYTE_SCALE = 400


def as_bytes(vectors: NDArray[np.floating]) -> bytes:
    return (
        (vectors.astype(np.float32) * BYTE_SCALE).round().clip(-127, 127).astype(np.int8).tobytes()
    )


def add_stills(store: Archive, on_progress: OnProgress) -> None:
    """Each step stores its stills only if their sources are still there by then."""
    with FileLock(store.derived("stills.lock")):
        store.stills.expect(VERSION)
        steps = [
            partial(_add_stretches, store, recording_id, batch)
            for recording_id, block_ids in store.stills.waiting_blocks().items()
            for batch in batches(block_ids, AT_ONCE)
        ]
        steps += [
            partial(_add_tracks, store, b) for b in batches(store.stills.waiting_tracks(), AT_ONCE)
        ]
        steps += [
            partial(_add_scenes, store, b) for b in batches(store.waiting_scenes.find(), AT_ONCE)
        ]
        for done, step in enumerate(steps):
            on_progress(Progress("Preparing search", done, len(steps)))
            step()


def _add_stretches(store: Archive, recording_id: int, block_ids: list[int]) -> None:
    with store.transaction(write=False):
        stills = _embedded(list(_of_stretches(store, recording_id, block_ids)))
    with store.transaction():
        for still in stills if store.stills.finish_blocks(block_ids) else ():
            store.stills.add(still)


def _add_tracks(store: Archive, track_ids: list[int]) -> None:
    with store.transaction(write=False):
        stills = _embedded(list(_of_tracks(store, track_ids)))
    with store.transaction():
        alive = {track.id for track in store.tracks.find(ids=track_ids)}
        for still in stills:
            if still.track_id in alive:
                store.stills.add(still)


def _add_scenes(store: Archive, scenes: list[WaitingScene]) -> None:
    stills = _embedded(
        [Still(s.recording_id, None, s.start_s, s.end_s, WHOLE_PICTURE, s.jpeg) for s in scenes]
    )
    with store.transaction():
        for scene, still in zip(scenes, stills, strict=True):
            if store.waiting_scenes.remove([scene.id]):
                store.stills.add(still)


def _embedded(stills: list[Still]) -> list[Still]:
    started: list[Future[Vectors]] = [submit_still(read_image(still.jpeg)) for still in stills]
    pairs = zip(stills, started, strict=True)
    return [replace(still, appearance=as_bytes(vector.result())) for still, vector in pairs]


def _of_stretches(store: Archive, recording_id: int, block_ids: list[int]) -> Iterator[Still]:
    blocks = dict(store.moments.with_ids(block_ids))
    moments = Moments.join(list(blocks.values()))
    origins = [(block_id, row) for block_id, block in blocks.items() for row in range(len(block))]
    facts = moments.facts
    apart = kept_apart(facts, erased_spans(store, recording_id))
    for run in map(np.array, find_runs(apart, np.arange(len(facts)))):
        length_s = facts["end_s"][run].max() - facts["start_s"][run].min()
        for rows in np.array_split(run, min(len(run), int(np.ceil(length_s / STRETCH_S)) or 1)):
            shown = rows[facts["speed"][rows].argmax()]
            yield Still(
                recording_id=recording_id,
                track_id=None,
                start_s=float(facts["start_s"][rows].min()),
                end_s=float(facts["end_s"][rows].max()),
                box=Box(*facts["box"][shown].tolist()),
                actions=as_bytes(moments.vectors[rows]),
                moments=facts[rows].tobytes(),
                jpeg=store.moments.picture(*origins[shown]),
            )


def _of_tracks(store: Archive, track_ids: list[int]) -> Iterator[Still]:
    for track in store.tracks.find(ids=track_ids):
        for jpeg in store.tracks.crops(track.id, 1):
            times_s = (path := store.tracks.paths(track.recording_id, track.id)[0].rows)["time_s"]
            box = Box(*boxes_at(path, times_s[[0, -1]].mean(keepdims=True))[0].tolist())
            span = times_s[[0, -1]].tolist()
            yield Still(track.recording_id, track.id, span[0], span[1], box, jpeg)
