"""The built-in kind `unusual`: each camera's own archive says what is ordinary for it."""

import numpy as np
from numpy.typing import NDArray

from vedette.archive import Archive, read_archive
from vedette.archive.cameras import Camera
from vedette.archive.recordings import StoredRecording
from vedette.core.files import PathLike
from vedette.perception.moments import Moments
from vedette.tasks.anomaly.unusual import APART_S, MAX_SEEN, Ordinary, observe

# About ten minutes of activity.
WARM_UP_MOMENTS = 600


def cameras_warming_up(*, archive: PathLike | None = None) -> list[str]:
    """The cameras that have seen too little for `unusual` to say anything."""
    with read_archive(archive) as store:
        cameras, counts = store.cameras.all(), store.moments.counts()
        return [camera.name for camera in cameras.values() if warmth(counts[camera.id]) < 1]


def warmth(moments: int) -> float:
    """1 once a camera has seen just enough."""
    return moments / WARM_UP_MOMENTS


def event_zero(record: StoredRecording) -> float:
    """When a recording starts, for telling events apart.

    Files that were copied together have one modification time, and are not one event for that.
    """
    return record.start if record.recorded_start else -APART_S * record.id


def camera_sample(store: Archive, camera: Camera) -> tuple[Moments, int]:
    """Moments spread evenly over all that the camera has seen, and how many it has."""
    if not (sizes := store.moments.sizes(camera.id)):
        return Moments.join([]), 0
    ends = np.cumsum(list(sizes.values()))
    picks = np.unique(np.linspace(0, ends[-1] - 1, MAX_SEEN).astype(np.intp))
    block_of = np.searchsorted(ends, picks, side="right")
    records = {record.id: record for record in store.recordings.all(camera.id, details=False)}
    block_ids, parts = list(sizes), []
    for index in np.unique(block_of).tolist():
        recording_id, moments = store.moments.block(block_ids[index])
        rows = picks[block_of == index] - (ends[index] - len(moments))
        parts.append(moments[rows].shifted(event_zero(records[recording_id])))
    return Moments.join(parts), int(ends[-1])


def learn_ordinary(seen: Moments, count: int) -> Ordinary | None:
    """From a camera's sample; None until it is warm."""
    return Ordinary(observe(seen, seen.facts["end_s"])) if warmth(count) >= 1 else None


def score_unusual(
    ordinary: Ordinary | None, moments: Moments, times_s: NDArray[np.float64]
) -> NDArray[np.float32]:
    """(moments, 1). Not a number while the camera is warming up, so that nothing is listed."""
    if ordinary is None:
        return np.full((len(moments), 1), np.nan, np.float32)
    return ordinary.score(observe(moments, times_s), moments.facts["end_s"])[:, None]
