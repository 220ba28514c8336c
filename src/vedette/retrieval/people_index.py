"""Every person track as one calibrated vector, in a file that can always be made again."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from vedette.archive import Archive
from vedette.archive.selection import Selection
from vedette.archive.tracks import StoredTrack
from vedette.core.halves import widened
from vedette.core.progress import OnProgress, Progress, no_progress
from vedette.events.models import models
from vedette.perception.people.descriptor import Descriptor
from vedette.tasks.model_file import write_tensors
from vedette.tasks.reid.calibration import (
    Calibration,
    Vectors,
    calibrate,
    camera_sums,
    sample_tracks,
)
from vedette.tasks.reid.descriptors import descriptor_of
from vedette.video.images import read_image

BATCH = 512


@dataclass(frozen=True)
class PeopleIndex:
    """One row a track. Times count from the start of the track's first recording.

    `vectors` stays in the file, and each slice of it is read as half floats.
    """

    ids: NDArray[np.int64]
    recording_ids: NDArray[np.int64]
    starts_s: NDArray[np.float64]
    ends_s: NDArray[np.float64]
    vectors: Any
    calibration: Calibration

    def vector(self, row: int) -> Vectors:
        return np.asarray(widened(self.vectors[row : row + 1])[0])

    def likeness(self, asked: Vectors) -> Vectors:
        edges = [*range(0, len(self.ids), BATCH), len(self.ids)]
        return np.concatenate([widened(self.vectors[a:b]) @ asked for a, b in pairwise(edges)])


def descriptor_in_use(store: Archive) -> Descriptor:
    """That of the re-identification model that was added last, if there is one."""
    files = [model.file for model in models(archive=store.folder) if model.task == "reid"]
    return descriptor_of(max(files, key=lambda file: file.stat().st_mtime_ns, default=None))


def people_index(
    store: Archive, on_progress: OnProgress = no_progress, allow_stale: bool = False
) -> PeopleIndex | None:
    """Describe the tracks that need it, from their crops. None if there are no people."""
    descriptor, path = descriptor_in_use(store), store.derived("people.safetensors")
    with suppress(OSError, SafetensorError, KeyError):
        name, version, index = _load(path)
        if name == descriptor.name and (allow_stale or version == _version(store)):
            return index
    with FileLock(store.derived("people.lock")):
        waiting = store.tracks.undescribed(descriptor.name)
        for done, track_id in enumerate(waiting):
            on_progress(Progress("Describing people", done, len(waiting)))
            if crops := store.tracks.crops(track_id):
                store.tracks.describe(track_id, descriptor.name, descriptor(map(read_image, crops)))
        with store.transaction(write=False):
            version, built = _version(store), _build(store, descriptor.name)
        path.unlink(missing_ok=True)
        if built:
            arrays = vars(built) | vars(built.calibration)
            cameras, means = zip(*arrays.pop("calibration").camera_means.items(), strict=True)
            arrays["camera_means"] = np.stack(means)
            write_tensors(path, arrays, [descriptor.name, version, cameras])
    return built


def _load(path: Path) -> tuple[str, str, PeopleIndex]:
    """With the name of its descriptor, and its version."""
    file: Any = safe_open(path, "np")
    descriptor, version, cameras = json.loads((file.metadata() or {})["vedette"])
    read = file.get_tensor
    means = dict(zip(cameras, read("camera_means"), strict=True))
    calibration = Calibration(read("site_mean"), means, read("projection"))
    ids, recording_ids, starts_s, ends_s = map(read, ("ids", "recording_ids", "starts_s", "ends_s"))
    index = PeopleIndex(
        ids, recording_ids, starts_s, ends_s, file.get_slice("vectors"), calibration
    )
    return descriptor, version, index


def _version(store: Archive) -> str:
    state = repr([store.tracks.version(), store.recordings.cameras_by_id()])
    return hashlib.sha256(state.encode()).hexdigest()


def _build(store: Archive, descriptor: str) -> PeopleIndex | None:
    tracks = {track.id: track for track in store.tracks.find("person")}
    described: list[StoredTrack] = []

    def by_camera() -> Iterator[tuple[str, Vectors]]:
        for ids, means in store.tracks.mean_vectors(descriptor, BATCH):
            described.extend(tracks[track_id] for track_id in ids)
            yield from zip((tracks[n].camera for n in ids), widened(means), strict=True)

    if not (sums := camera_sums(by_camera())):
        return None
    recording_ids = np.array([track.recording_id for track in described])
    everything = Selection(store)
    starts_s, ends_s = everything.track_spans(described)
    in_order = np.argsort(everything.unix_times(recording_ids, starts_s), kind="stable")
    sample = [described[n] for n in in_order[sample_tracks(len(described))]]
    crops = [store.tracks.crop_vectors(track.id) for track in sample]
    calibration = calibrate(sums, crops, [track.camera for track in sample])
    vectors = np.concatenate(
        [
            calibration(widened(means), [tracks[n].camera for n in ids]).astype(np.float16)
            for ids, means in store.tracks.mean_vectors(descriptor, BATCH)
        ]
    )
    track_ids = np.array([track.id for track in described])
    return PeopleIndex(track_ids, recording_ids, starts_s, ends_s, vectors, calibration)
