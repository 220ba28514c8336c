"""Merge scored moments into runs, each of them one event in one place."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vedette.core.spans import Span
from vedette.events.kinds import PAUSE_S, STILL_PAUSE_S

EDGE_SHARE = 0.8

Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Runs:
    """`rows` holds one run after another, each in order of time, and `sizes` their lengths."""

    rows: Rows
    sizes: Rows

    def __getitem__(self, is_kept: NDArray[np.bool_]) -> "Runs":
        return Runs(self.rows[is_kept.repeat(self.sizes)], self.sizes[is_kept])

    def __add__(self, other: "Runs") -> "Runs":
        return Runs(np.r_[self.rows, other.rows], np.r_[self.sizes, other.sizes])

    def lowest(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.minimum.reduceat(values[self.rows], self._firsts))

    def highest(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.maximum.reduceat(values[self.rows], self._firsts))

    def peaks(self, scores: NDArray[np.float32]) -> Rows:
        """The first row of each run that has its best score."""
        best = np.flatnonzero(scores[self.rows] == self.highest(scores).repeat(self.sizes))
        return self.rows[best[np.searchsorted(best, self._firsts)]]

    def as_lists(self) -> list[list[int]]:
        return [run.tolist() for run in np.split(self.rows, self.sizes.cumsum())[:-1]]

    @property
    def _firsts(self) -> Rows:
        return np.asarray(self.sizes.cumsum() - self.sizes)


def find_runs(facts: NDArray[np.void], chosen: Rows, pause_s: float = PAUSE_S) -> list[list[int]]:
    return runs_among(facts, chosen, pause_s).as_lists()


def alert_runs(
    facts: NDArray[np.void], scores: NDArray[np.float32], threshold: float, pause_s: float
) -> Runs:
    """The runs that reach the threshold, with the slightly weaker moments that lead in and out."""
    runs = runs_among(facts, np.flatnonzero(scores >= EDGE_SHARE * threshold), pause_s)
    return runs[runs.highest(scores) >= threshold]


def kept_apart(facts: NDArray[np.void], erased: Sequence[Span]) -> NDArray[np.void]:
    """With times from which no run across an erased span can be made."""
    breaks = np.searchsorted(sorted(end_s for _, end_s in erased), facts["start_s"])
    facts = facts.copy()
    for name in ("start_s", "end_s"):
        facts[name] += 2 * STILL_PAUSE_S * breaks
    return facts


def runs_among(facts: NDArray[np.void], chosen: Rows, pause_s: float) -> Runs:
    """Group the `chosen` moments: two belong together if they are close in time and overlap."""
    chosen = chosen[np.argsort(facts["start_s"][chosen], kind="stable")]
    starts_s, ends_s = facts["start_s"][chosen], facts["end_s"][chosen]
    left, top, right, bottom = facts["box"][chosen].T.copy()
    pairs, earlier, apart = [np.empty((2, 0), np.intp)], np.arange(len(chosen)), 0
    while len(earlier):  # Compare each with the next, then with the one after, while any is near.
        apart += 1
        earlier = earlier[earlier + apart < len(chosen)]
        earlier = earlier[starts_s[earlier + apart] - ends_s[earlier] <= pause_s]
        a, b = earlier, earlier + apart
        overlap = (left[a] < right[b]) & (left[b] < right[a])
        overlap &= (top[a] < bottom[b]) & (top[b] < bottom[a])
        pairs.append(np.stack([a[overlap], b[overlap]]))
    first_of = _first_connected(len(chosen), np.hstack(pairs))
    sizes = np.bincount(first_of)
    return Runs(chosen[np.argsort(first_of, kind="stable")], sizes[sizes > 0])


def _first_connected(count: int, pairs: Rows) -> Rows:
    """For each number, the lowest that a chain of the (2, n) pairs leads to."""
    first_of = np.arange(count)
    while pairs.size:
        np.minimum.at(first_of, pairs.max(axis=0), pairs.min(axis=0))
        while not np.array_equal(further := first_of[first_of], first_of):
            first_of = further
        pairs = first_of[pairs]
        pairs = pairs.compress(pairs[0] != pairs[1], axis=1)
    return first_of
