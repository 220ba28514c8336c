"""The part of an archive that a question is about: some cameras, and a period."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vedette.analysis.cameras import matching_cameras
from vedette.analysis.periods import When, period
from vedette.archive.store import Archive
from vedette.archive.tracks import StoredTrack
from vedette.errors import UsageError


class Selection:
    def __init__(
        self,
        store: Archive,
        camera: str | None = None,
        since: When | None = None,
        until: When | None = None,
    ) -> None:
        self.cameras = store.cameras()
        self.recordings = {record.id or 0: record for record in store.recordings()}
        wanted = matching_cameras(camera, self.cameras) if camera else self.cameras
        periods = {name: period(since, until, self.cameras[name].zone) for name in wanted}
        # By recording id: when it starts, and the first and last time that is wanted of it.
        self._times = np.full((max(self.recordings, default=0) + 1, 3), np.nan)
        for recording_id, record in self.recordings.items():
            start = record.wall_time(self.cameras[record.camera]).timestamp()
            self._times[recording_id] = start, *periods.get(record.camera, (np.nan, np.nan))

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
        start, first, last = self._times[np.asarray(recording_ids, int)].T
        return np.asarray((start + ends_s >= first) & (start + starts_s <= last))


def check_limit(limit: int | None) -> None:
    if limit is not None and limit < 1:
        raise UsageError(f"the limit must be at least 1, not {limit}")
