"""Merge scored moments into runs, each of them one event in one place."""

import numpy as np
from numpy.typing import NDArray

from vedette.analysis.kinds import PAUSE_S
from vedette.boxes import Box

EDGE_SHARE = 0.8


def find_alerts(
    facts: NDArray[np.void], scores: NDArray[np.float32], threshold: float, pause_s: float
) -> list[list[int]]:
    """The runs that reach the threshold, with the slightly weaker moments that lead in and out."""
    runs = find_runs(facts, np.flatnonzero(scores >= EDGE_SHARE * threshold), pause_s)
    return [run for run in runs if scores[run].max() >= threshold]


def find_runs(
    facts: NDArray[np.void], chosen: NDArray[np.intp], pause_s: float = PAUSE_S
) -> list[list[int]]:
    """Group the `chosen` moments: two belong together if they are close in time and overlap."""
    chosen = chosen[np.argsort(facts["start_s"][chosen], kind="stable")]
    run_of = list(range(len(chosen)))

    def root(n: int) -> int:
        while run_of[n] != n:
            run_of[n] = run_of[run_of[n]]
            n = run_of[n]
        return n

    starts, ends = facts["start_s"][chosen].tolist(), facts["end_s"][chosen].tolist()
    boxes = [Box(*box) for box in facts["box"][chosen].tolist()]
    recent: list[int] = []
    for n, (start_s, box) in enumerate(zip(starts, boxes, strict=True)):
        recent = [earlier for earlier in recent if start_s - ends[earlier] <= pause_s]
        for earlier in recent:
            if box.overlaps(boxes[earlier]):
                run_of[root(n)] = root(earlier)
        recent.append(n)
    runs: dict[int, list[int]] = {}
    for n, moment in enumerate(chosen.tolist()):
        runs.setdefault(root(n), []).append(moment)
    return list(runs.values())
