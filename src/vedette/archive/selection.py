"""The part of an archive that a question is about: some cameras, and a period."""

from collections.abc import Sequence
from functools import cache, cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vedette.archive.store import Archive
from vedette.archive.tracks import StoredTrack
from vedette.core.errors import UsageError
from vedette.core.periods import When, period


class Selection:
    """`periods` holds the first and last Unix time that is wanted of each wanted camera, by id."""

    def __init__(
        self,
        store: Archive,
        camera: str | None = None,
        since: When | None = None,
        until: When | None = None,
    ) -> None:
        wanted = store.cameras.matching(camera) if camera else store.cameras.all().values()
        self.periods = {each.id: period(since, until, each.zone) for each in wanted}
        self.recording = cache(store.recordings.get)
        self.is_everything = not (camera or since or until)
        self._store = store

    def unix_times(self, recording_ids: ArrayLike, offsets_s: ArrayLike) -> NDArray[np.float64]:
        return np.asarray(self._times[np.asarray(recording_ids, int), 0] + offsets_s)

    def track_spans(
        self, tracks: Sequence[StoredTrack]
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Starts and ends, in seconds of each track's first recording."""
        ends = self.unix_times([t.last_recording_id for t in tracks], [t.end_s for t in tracks])
        ends_s = ends - self.unix_times([track.recording_id for track in tracks], 0)
        return np.array([track.start_s for track in tracks]), ends_s

    def holds(
        self, recording_ids: ArrayLike, starts_s: ArrayLike, ends_s: ArrayLike
    ) -> NDArray[np.bool_]:
        """Whether each stretch, in seconds of its recording, touches the selection."""
        if self.is_everything:
            return np.ones(np.shape(recording_ids), bool)
        start, _, first, last = self._times[np.asarray(recording_ids, int)].T
        return np.asarray((start + ends_s >= first) & (start + starts_s <= last))

    def recordings_within(self, margin_s: float = 0.0) -> set[int]:
        start, length_s, first, last = self._times.T
        is_near = (start + length_s + margin_s >= first) & (start - margin_s <= last)
        return set(np.flatnonzero(is_near).tolist())

    @cached_property
    def _times(self) -> NDArray[np.float64]:
        """By recording id: its start and length, and the first and last time that is wanted."""
        records = self._store.recordings.all(details=False)
        times = np.full((max((record.id for record in records), default=0) + 1, 4), np.nan)
        for record in records:
            wanted = self.periods.get(record.camera.id, (np.nan, np.nan))
            times[record.id] = record.start, record.scanned_s, *wanted
        return times


def check_limit(limit: int | None) -> None:
    if limit is not None and not 1 <= limit <= 10**9:
        raise UsageError(f"the limit must be at least 1, and at most a billion, not {limit}")
