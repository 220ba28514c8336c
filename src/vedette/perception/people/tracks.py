"""What the tracker gives out: timed boxes, and a few good pictures of each track."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import Box, shared_areas
from vedette.perception.people.detector import Label

# Archives store these rows as they are, so a change here needs a migration.
PATH = np.dtype([("time_s", "<f8"), ("box", "<f4", 4), ("score", "<f4")])
# Stored with each recording. Raise it when tracks would differ, and `scan` reads the files again.
VERSION = "1"
MAX_CROPS = 6
MIN_SHARE_INSIDE = 0.25

TrackPath = NDArray[np.void]


@dataclass(frozen=True)
class Crop:
    """A picture of a track's object. `serial` numbers the crops of one track from 1."""

    serial: int
    time_s: float
    quality: float
    jpeg: bytes


@dataclass(frozen=True)
class TrackUpdate:
    """The path that a track gained in the file being read, and all the crops that it now keeps.

    `key` is the same in all of its updates.
    """

    key: object
    label: Label
    path: TrackPath
    crops: list[Crop]


def join_updates(updates: Iterable[TrackUpdate]) -> list[TrackUpdate]:
    """Join updates, which must be in order and of one file, into one for each track."""
    by_track = defaultdict(list)
    for update in updates:
        by_track[update.key].append(update)
    return [
        replace(parts[-1], path=np.concatenate([part.path for part in parts]))
        for parts in by_track.values()
    ]


def boxes_at(path: TrackPath, times_s: NDArray[np.float64]) -> NDArray[np.float64]:
    """Give the path's boxes at these times, of shape (times, 4), by linear interpolation."""
    return np.stack([np.interp(times_s, path["time_s"], side) for side in path["box"].T], axis=1)


def passes_through(
    path: TrackPath, box: Box, start_s: float, end_s: float, share: float = MIN_SHARE_INSIDE
) -> bool:
    """Say whether over `share` of the track's box is inside `box` at some time in the stretch."""
    boxes = boxes_at(path, np.linspace(start_s, end_s, 5))
    return bool((shared_areas(boxes, np.array(box), of_first=True) > share).any())


def without_rests(path: TrackPath) -> TrackPath:
    """Give the same path, less the rows in the middle of standing still."""
    moves = (np.diff(path["box"], axis=0) != 0).any(axis=1)
    return np.asarray(path[np.r_[True, moves] | np.r_[moves, True]])
