"""Every person track as one calibrated vector, in a file that can always be made again."""

import hashlib
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file

from vedette.analysis.descriptors import descriptor_of
from vedette.analysis.models import models
from vedette.analysis.selection import Selection
from vedette.archive.store import Archive
from vedette.batches import batches
from vedette.learning.model_file import read_header, write_tensors
from vedette.methods.reid.calibration import (
    Calibration,
    calibrate,
    camera_sums,
    sample_tracks,
)
from vedette.perception.people.descriptor import Descriptor
from vedette.progress import OnProgress, Progress, no_progress
from vedette.video.images import read_image

BATCH = 4096


@dataclass(frozen=True)
class PeopleIndex:
    """One row a track. Times count from the start of the track's first recording."""

    ids: NDArray[np.int64]
    recording_ids: NDArray[np.int64]
    starts_s: NDArray[np.float64]
    ends_s: NDArray[np.float64]
    vectors: NDArray[np.float16]
    calibration: Calibration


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
        name, version, cameras = read_header(path)
        if name == descriptor.name and (allow_stale or version == _version(store)):
            arrays = load_file(path)
            means = dict(zip(cameras, arrays.pop("camera_means"), strict=True))
            calibration = Calibration(arrays.pop("site_mean"), means, arrays.pop("projection"))
            return PeopleIndex(**arrays, calibration=calibration)
    with FileLock(store.derived("people.lock")):
        waiting = store.tracks.undescribed(descriptor.name)
        for done, track_id in enumerate(waiting):
            on_progress(Progress("Describing people", done, len(waiting)))
            if crops := store.tracks.crops(track_id):
                store.tracks.describe(track_id, descriptor.name, descriptor(map(read_image, crops)))
        with store.transaction(write=False):
            version, index = _version(store), _build(store, descriptor.name)
        path.unlink(missing_ok=True)
        if index:
            calibration = index.calibration
            arrays = {name: array for name, array in vars(index).items() if name != "calibration"}
            arrays |= {"site_mean": calibration.site_mean, "projection": calibration.projection}
            arrays["camera_means"] = np.stack(list(calibration.camera_means.values()))
            write_tensors(path, arrays, [descriptor.name, version, list(calibration.camera_means)])
    return index


def _version(store: Archive) -> str:
    state = repr([store.tracks.version(), store.cameras_of_recordings()])
    return hashlib.sha256(state.encode()).hexdigest()


def _build(store: Archive, descriptor: str) -> PeopleIndex | None:
    tracks = {track.id: track for track in store.tracks.find("person")}
    described = [tracks[track_id] for track_id, _ in store.tracks.mean_vectors(descriptor)]
    if not described:
        return None
    recording_ids = np.array([track.recording_id for track in described])
    everything = Selection(store)
    starts_s, ends_s = everything.track_spans(described)
    in_order = np.argsort(everything.unix_times(recording_ids, starts_s), kind="stable")
    sample = [described[n] for n in in_order[sample_tracks(len(described))]]
    crops = [store.tracks.crop_vectors(track.id) for track in sample]
    sums = camera_sums(
        (tracks[n].camera, mean) for n, mean in store.tracks.mean_vectors(descriptor)
    )
    calibration = calibrate(sums, crops, [track.camera for track in sample])
    rows, parts = store.tracks.mean_vectors(descriptor), []
    for batch in map(dict, batches(rows, BATCH)):
        cameras = [tracks[track_id].camera for track_id in batch]
        parts.append(calibration(np.stack(list(batch.values())), cameras).astype(np.float16))
    ids = np.array([track.id for track in described])
    return PeopleIndex(ids, recording_ids, starts_s, ends_s, np.concatenate(parts), calibration)
