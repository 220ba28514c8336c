"""One camera's recordings end to end, so that an event can run from one file into the next."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedette.archive.cameras import Camera
from vedette.archive.recordings import StoredRecording
from vedette.archive.store import Archive
from vedette.perception.people.detector import Label
from vedette.perception.people.tracks import TrackPath
from vedette.perception.reading import is_contiguous

# Footage this close to a recording is ranked with it, so an incident at its edge stays whole.
MARGIN_S = 600
BREAK_S = MARGIN_S + 1


class TimelineTrack(NamedTuple):
    """A track's path through all of its files, in seconds of the timeline."""

    id: int
    label: Label
    path: TrackPath


@dataclass(frozen=True)
class Timeline:
    """`offsets_s` says where each recording starts, in seconds of the timeline.

    A break in the footage takes `BREAK_S` or a little more, so short clips are scored many at a
    time and yet stay apart.
    """

    recordings: list[StoredRecording]
    offsets_s: NDArray[np.float64]

    @classmethod
    def of(cls, recordings: Sequence[StoredRecording], first_s: float = 0.0) -> "Timeline":
        """From one camera's recordings in order of time, of which the first starts at `first_s`."""
        offsets_s = [first_s]
        for record, following in pairwise(recordings):
            end_s = offsets_s[-1] + record.scanned_s
            # After a break, steps count from the start of the file again.
            offsets_s.append(end_s if runs_into(record, following) else math.ceil(end_s + BREAK_S))
        return cls(list(recordings), np.array(offsets_s))

    @property
    def camera(self) -> Camera:
        return self.recordings[-1].camera

    @cached_property
    def ends_s(self) -> NDArray[np.float64]:
        return self.offsets_s + [record.scanned_s for record in self.recordings]

    @cached_property
    def zeros(self) -> NDArray[np.float64]:
        """The Unix time of the timeline's second 0, by each recording's clock."""
        return np.subtract([record.start for record in self.recordings], self.offsets_s)

    def part(self, chosen: Sequence[int]) -> "Timeline":
        return Timeline([self.recordings[n] for n in chosen], self.offsets_s[chosen])

    def file_at(self, times_s: NDArray[np.float64]) -> NDArray[np.intp]:
        return np.searchsorted((self.ends_s[:-1] + self.offsets_s[1:]) / 2, times_s, side="right")

    def runs_into(self, index: int) -> bool:
        """Whether that recording carries on from the one before."""
        return index > 0 and bool(self.offsets_s[index] == self.ends_s[index - 1])


def timelines(store: Archive, camera_id: int | None = None) -> Iterator[Timeline]:
    ordered = in_time_order(store.recordings.all(camera_id, details=False))
    for _, own in groupby(ordered, lambda record: record.camera.id):
        yield Timeline.of(list(own))


def in_time_order(recordings: Iterable[StoredRecording]) -> list[StoredRecording]:
    """By camera: first the files with recorded times, in time order, then the rest by name."""

    def place(record: StoredRecording) -> tuple[str, float, str]:
        start = record.recorded_start
        return record.camera.name, start.timestamp() if start else math.inf, str(record.path)

    return sorted(recordings, key=place)


def runs_into(first: StoredRecording, second: StoredRecording) -> bool:
    """Whether `second` carries on the timeline of `first`."""
    return (
        first.camera.id == second.camera.id
        and first.state == "done"
        and is_contiguous(first.recorded_start, first.scanned_s, second.recorded_start)
    )
