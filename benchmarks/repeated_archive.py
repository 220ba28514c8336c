"""Make a large archive by repeating a small one's real moments and tracks, with noise.

Ten cameras record files of an hour, each with ten bursts of 50 moments, one a second.
"""

from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from vedette.archive import Archive, open_archive
from vedette.archive.cameras import Camera
from vedette.archive.recordings import StoredRecording
from vedette.ingest.stages import Reading
from vedette.perception.moments import Moments
from vedette.perception.people.descriptor import OUTFIT
from vedette.perception.people.tracks import Crop, TrackUpdate
from vedette.retrieval.stills import VERSION, as_bytes
from vedette.video.files import Content

START = datetime(2024, 3, 1)
CAMERAS, BURSTS, BURST_MOMENTS, BURST_STILLS, NOISY_COPIES = 10, 10, 50, 6, 40
PICTURE = bytes(100)  # No question decodes the picture of a moment or a still.


def make(small: Path, large: Path, moments: int, search: bool = False, tracks: int = 0) -> None:
    """With `search` it has stills. `tracks` is rounded down to a whole number for each burst."""
    hours = moments // (CAMERAS * BURSTS * BURST_MOMENTS)
    with open_archive(small) as store:
        samples = Samples(store, search, tracks * BURST_MOMENTS // moments)
    bursts = [(360.0 * n, 360.0 * n + BURST_MOMENTS + 1) for n in range(BURSTS)]
    done = {"state": "done", "scanned_s": 3600.0, "active": bursts}
    with open_archive(large, create=True) as store:
        store.stills.expect(VERSION)
        for number, hour in np.ndindex(CAMERAS, hours):
            name, start = f"camera {number}", START + timedelta(hours=hour)
            camera = store.cameras.called(name) or store.cameras.save(Camera(name, "UTC"))
            path = large / f"{number}-{hour}.mp4"
            file = Reading(detector="any").begin(
                StoredRecording(path, camera, Content(), 1, start, "name")
            )
            with store.transaction():
                record = store.recordings.save(replace(file, **done))
                for start_s, _ in bursts:
                    samples.add_burst(store, record.id, start_s)
        with store.transaction():
            store.stills.finish_blocks(store.moments.sizes())


class Samples:
    def __init__(self, store: Archive, search: bool, tracks_a_burst: int) -> None:
        self._random, self._tracks_a_burst = np.random.default_rng(0), tracks_a_burst
        real = store.moments.sample(10**4, 10**4)
        real = Moments.join([real] * NOISY_COPIES)
        vectors = real.vectors * self._random.uniform(0.97, 1.03, real.vectors.shape)
        self._moments = replace(real, vectors=vectors.astype(np.float16))
        self._actions = np.frombuffer(as_bytes(vectors), np.int8).reshape(vectors.shape)
        self._stills = [still for still in store.stills.find() if still.actions and search]
        self._people = [
            (store.tracks.paths(track_id=t.id)[0].rows[:2], store.tracks.crops(t.id, 1)[0], crops)
            for t in (store.tracks.find("person") if tracks_a_burst else ())
            for crops in [store.tracks.crop_vectors(t.id)[:2]]
        ]

    def add_burst(self, store: Archive, recording_id: int, start_s: float) -> None:
        rows = self._random.integers(len(self._moments) - BURST_MOMENTS) + np.arange(BURST_MOMENTS)
        moments = self._moments[rows]
        moments.facts["start_s"] = start_s + np.arange(BURST_MOMENTS)
        moments.facts["end_s"] = moments.facts["start_s"] + 2
        store.moments.add(recording_id, moments, [PICTURE] * BURST_MOMENTS)
        if not self._stills:
            return
        still = self._stills[rows[0] % len(self._stills)]
        still = replace(still, id=None, recording_id=recording_id, jpeg=PICTURE)
        for own in np.array_split(np.arange(BURST_MOMENTS), BURST_STILLS):
            facts, actions = moments.facts[own], self._actions[rows[own]].tobytes()
            span = {"start_s": facts["start_s"][0], "end_s": facts["end_s"][-1]}
            store.stills.add(replace(still, **span, actions=actions, moments=facts.tobytes()))
        for n in range(self._tracks_a_burst):
            path, jpeg, crops = self._people[self._random.integers(len(self._people))]
            (path := path.copy())["time_s"] = start_s + 10 * n + np.arange(len(path))
            update = TrackUpdate(
                None, "person", path, [Crop(1, path["time_s"][0].item(), 1.0, jpeg)]
            )
            track_id = store.tracks.save(recording_id, update, None)
            noise = self._random.uniform(0.9, 1.1, crops.shape[1])
            store.tracks.describe(track_id, OUTFIT.name, crops * noise)
            store.stills.add(replace(still, track_id=track_id, actions=b"", moments=b""))
