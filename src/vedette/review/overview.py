"""Each camera over wall-clock time, at any zoom: what was read, what moved and what scored."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedette.archive import Archive
from vedette.core.errors import UsageError
from vedette.core.spans import Span, merge_spans
from vedette.ingest.coverage import Coverage, coverage_of
from vedette.perception.reading import MAX_BREAK_S

MAX_BUCKETS = 4000

Spans = NDArray[np.float64]


@dataclass(frozen=True)
class Lane:
    """One value for each equal bucket of time.

    `read`, `unread` and `active` are shares of the bucket; the rest of it has no footage.
    `score` is the best candidate's there, and `alerts` counts the incidents that start in it.
    """

    camera: str
    zone: str
    read: list[float]
    unread: list[float]
    active: list[float]
    score: list[float]
    alerts: list[int]


@dataclass(frozen=True)
class Place:
    recording: int
    time_s: float


class Overview:
    """A snapshot, which takes a while to make and then answers at once. Times are Unix times."""

    def __init__(self, store: Archive) -> None:
        with store.transaction(write=False):
            self.cameras = {camera.name: camera for camera in store.cameras.all().values()}
            self.coverage = coverage_of(store)
            self._outlines = store.incidents.outlines()
        self._files: dict[str, list[Coverage]] = defaultdict(list)
        for entry in self.coverage:
            self._files[entry.camera].append(entry)
        self._spans = {name: _spans_of(self._files[name]) for name in self.cameras}
        self.extents = {
            name: (float(times.min()), float(times.max()))
            for name, (whole, unread, _) in self._spans.items()
            if len(times := np.concatenate([whole, unread]))
        }

    def lanes(self, start: float, end: float, buckets: int) -> list[Lane]:
        if not (0 < end - start < 1e10 and 1 <= buckets <= MAX_BUCKETS):
            raise UsageError(f"ask for a start before the end, in 1 to {MAX_BUCKETS} buckets")
        edges = np.linspace(start, end, buckets + 1)
        lanes = []
        for name in self.extents:
            whole, unread, active = (_shares(spans, edges) for spans in self._spans[name])
            score, alerts = _scores(
                self._outlines.get(self.cameras[name].id, np.empty((0, 4))), edges
            )
            # Rounded up, so that a second that is unread still shows in a month.
            values = [(whole - unread).clip(min=0), unread, active, score]
            read, *others = ((np.ceil(each * 1000 - 1e-4) / 1000).tolist() for each in values)
            lanes.append(Lane(name, self.cameras[name].zone, read, *others, alerts.tolist()))  # type: ignore[call-arg]
        return lanes

    def place(self, camera: str, time: float, reach_s: float = 0.0) -> Place:
        """Where that time is in a camera's footage, or the nearest within reach."""
        places = [
            (abs(time - start - time_s), Place(entry.recording, time_s))
            for entry in self._files[camera]
            if entry.duration_s
            for start in [entry.start.timestamp()]
            for time_s in [min(max(time - start, 0), max(entry.duration_s - 0.5, 0))]
        ]
        apart_s, place = min(places, key=lambda pair: pair[0], default=(np.inf, None))
        if place is None or not apart_s <= reach_s + MAX_BREAK_S:
            raise UsageError("there is no footage that was read at that time")
        return place


def _spans_of(entries: list[Coverage]) -> tuple[Spans, Spans, Spans]:
    """Footage, the parts of it that were not read, and activity."""
    whole: list[Span] = []
    unread: list[Span] = []
    active: list[Span] = []
    for entry, following in zip(entries, [*entries[1:], None], strict=False):
        start, length_s = entry.start.timestamp(), entry.duration_s or 0.0
        # Nothing says how long an unread file is; it is drawn up to the next, an hour at most.
        room_s = following.start.timestamp() - start if following else 60.0
        guess_s = max(min(room_s, 3600.0), length_s + 1)
        whole.append((start, start + length_s))
        unread += [(start + gap.start_s, start + (gap.end_s or guess_s)) for gap in entry.gaps]
        unread += [(start, start + guess_s)] * (entry.status == "refused")
        active += [(start + first_s, start + last_s) for first_s, last_s in entry.active]
    joined = merge_spans(whole, MAX_BREAK_S), merge_spans(unread), merge_spans(active)
    first, second, third = (np.array(spans).reshape(-1, 2) for spans in joined)
    return first, second, third


def _shares(spans: Spans, edges: NDArray[np.float64]) -> NDArray[np.float64]:
    if not len(spans):
        return np.zeros(len(edges) - 1)
    totals = np.r_[0, np.cumsum(spans[:, 1] - spans[:, 0])].repeat(2)[1:-1]
    return np.asarray(np.diff(np.interp(edges, spans.ravel(), totals)) / np.diff(edges)).clip(0, 1)


def _scores(
    outlines: NDArray[np.float64], edges: NDArray[np.float64]
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    outlines = outlines[(outlines[:, 1] > edges[0]) & (outlines[:, 0] < edges[-1])]
    first, last = (np.searchsorted(edges, outlines[:, :2].T, "right") - 1).clip(0, len(edges) - 2)
    score = np.zeros(len(edges) - 1)
    np.maximum.at(score, first, outlines[:, 2])
    for n in np.flatnonzero(last > first):
        score[first[n] : last[n] + 1] = score[first[n] : last[n] + 1].clip(min=outlines[n, 2])
    return score, np.bincount(first[outlines[:, 3] > 0], minlength=len(score))
