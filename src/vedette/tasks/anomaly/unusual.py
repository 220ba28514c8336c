"""Rank what departs from a camera's ordinary moments, in how it looks or how fast it moves."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedette.core.errors import UsageError
from vedette.core.halves import widened
from vedette.core.progress import OnProgress
from vedette.perception.moments import Moments
from vedette.perception.steps import steps_of
from vedette.tasks.anomaly.prediction import Prediction
from vedette.tasks.features import ScanFeatures, is_feature_file, second_edges_s
from vedette.tasks.folders import LabelledVideo

Floats = NDArray[np.float32]
Pairs = tuple[NDArray[np.intp], NDArray[np.intp]]

MAX_SEEN = 1024  # Scoring takes time in proportion to this.
AT_ONCE = 512  # This many moments' comparisons stay in the processor's cache.
NEIGHBOURS = 5
PLACE_RADIUS = 0.15  # Perspective makes speeds comparable only within about this distance.
# With few ordinary moments, every new one looks strange. This many earn half the trust.
HALF_TRUST = 300
# An event must not pass for ordinary by resembling itself.
SAME_EVENT_S = 60.0
LASTING_S = 2.0
# Robust standard deviations that score 0.5, and how many more reach 0.73.
MIDPOINT, SPREAD = 4.0, 1.0

APART_S = 1e6  # Each video is an event of its own.


@dataclass(frozen=True)
class Observed:
    """Moments in the form that this method compares.

    Parallel arrays, one row a moment. `times_s` only has to tell events apart.
    """

    vectors: Floats
    places: Floats
    log_speeds: Floats
    times_s: NDArray[np.float64]


class Ordinary:
    """What one camera usually sees, against which new moments are scored."""

    def __init__(self, seen: Observed) -> None:
        self._seen = seen
        x, y, squares, ones = _place_terms(seen.places).T
        self._nearness = np.stack([2 * x, 2 * y, -ones, -squares]) / (2 * PLACE_RADIUS**2)
        departures = self._departures(seen)
        self._centre = np.median(departures, axis=0)
        self._spread = np.maximum(1.48 * np.median(np.abs(departures - self._centre), axis=0), 0.1)
        self._trust = np.array([len(seen.times_s) / (len(seen.times_s) + HALF_TRUST), 1])

    def score(self, moments: Observed, times_s: NDArray[np.float64]) -> Floats:
        """Score each moment from 0 to 1 by how far it departs from the ordinary ones.

        What lasts, by the rising `times_s`, counts more than a single window.
        """
        sigmas = ((self._departures(moments) - self._centre) / self._spread * self._trust).max(
            axis=1
        )
        firsts = np.searchsorted(times_s, times_s - LASTING_S - 0.5)
        lasts = np.searchsorted(times_s, times_s + LASTING_S + 0.5)
        around = np.full(len(sigmas), -np.inf)
        for offset in range((lasts - firsts).max(initial=0)):
            others = np.minimum(firsts + offset, lasts - 1)
            around = np.where(times_s[others] != times_s, around.clip(min=sigmas[others]), around)
        lasting = np.where(np.isfinite(around), (sigmas + around) / 2, sigmas)
        return np.asarray(1 / (1 + np.exp((MIDPOINT - lasting) / SPREAD)), np.float32)

    def _departures(self, moments: Observed) -> Floats:
        """(moments, 2): log distance to the nearest looks, and log speed over the local one."""
        parts = [np.empty((0, 2), np.float32)]
        for first in range(0, len(moments.times_s), AT_ONCE):
            part = Observed(*(column[first : first + AT_ONCE] for column in vars(moments).values()))
            same_event = self._same_event(part.times_s)
            looks, speeds = self._looks(part, same_event), self._speeds(part, same_event)
            parts.append(np.stack([looks, speeds], axis=1))
        return np.concatenate(parts)

    def _same_event(self, times_s: NDArray[np.float64]) -> Pairs:
        """Which moments may not be compared with which seen ones, unless too few would be left."""
        seen_s = self._seen.times_s
        reach_s = SAME_EVENT_S + 1
        near = np.flatnonzero(
            (seen_s > times_s.min() - reach_s) & (seen_s < times_s.max() + reach_s)
        )
        is_same = np.abs(times_s[:, None] - seen_s[near]) <= SAME_EVENT_S
        is_same[len(seen_s) - is_same.sum(axis=1) < NEIGHBOURS] = False
        rows, columns = np.nonzero(is_same)
        return rows, near[columns]

    def _looks(self, moments: Observed, same_event: Pairs) -> Floats:
        likeness = moments.vectors @ self._seen.vectors.T
        likeness[same_event] = -1
        count = min(NEIGHBOURS, likeness.shape[1])
        rows, total = np.arange(len(likeness)), np.zeros(len(likeness), np.float32)
        for _ in range(count):  # For so few, this is quicker than partitioning.
            nearest = rows, likeness.argmax(axis=1)
            total += 1 - likeness[nearest]
            likeness[nearest] = -2
        return np.asarray(np.log(np.maximum(total / count, 0) + 0.02))

    def _speeds(self, moments: Observed, same_event: Pairs) -> Floats:
        weights = _place_terms(moments.places) @ self._nearness
        np.exp(weights, out=weights)
        weights += 1e-3
        weights[same_event] = 0
        speeds = self._seen.log_speeds
        return np.asarray(moments.log_speeds - weights @ speeds / (weights @ np.ones_like(speeds)))


def _place_terms(places: Floats) -> Floats:
    """x, y, x² + y² and 1, of which a squared distance is a weighted sum."""
    x, y = places.T - 0.5
    return np.stack([x, y, x**2 + y**2, np.ones_like(x)], axis=1)


def observe(moments: Moments, times_s: NDArray[np.float64]) -> Observed:
    """Take each moment's embedding, the centre of its box, and its speed."""
    boxes = moments.facts["box"]
    heights_per_s = moments.facts["speed"] * (boxes[:, 3] - boxes[:, 1])
    return Observed(
        vectors=widened(moments.vectors),
        places=(boxes[:, :2] + boxes[:, 2:]) / 2,
        log_speeds=np.log(heights_per_s + 0.01),
        times_s=times_s,
    )


def predict_unusual(
    ordinary: Sequence[LabelledVideo], tested: Sequence[LabelledVideo], on_progress: OnProgress
) -> Iterator[Prediction]:
    """Score each tested video, with the `ordinary` ones standing in for a camera's archive.

    It learns from the time that no span marks, however little that is.
    """
    if is_feature_file(tested[0].path):
        raise UsageError("`unusual` needs videos; for features, give --method or --model")
    parts = []
    for n, (moments, _) in enumerate(ScanFeatures().moments(ordinary, on_progress)):
        spans = moments.facts[["start_s", "end_s"]].tolist()
        is_free = np.array([not ordinary[n].is_marked(*span) for span in spans], bool)
        parts.append(moments[is_free].shifted(-APART_S * (n + 1)))
    seen = Moments.join(parts)
    if len(seen) < NEIGHBOURS:
        raise UsageError("too little moves in the normal footage to learn what is ordinary")
    seen = seen[:: -(-len(seen) // MAX_SEEN)]
    model = Ordinary(observe(seen, seen.facts["end_s"]))
    for moments, duration_s in ScanFeatures().moments(tested, on_progress):
        edges_s = second_edges_s(duration_s)
        scores = np.zeros(len(edges_s) - 1, np.float32)
        ends_s = moments.facts["end_s"]
        of_moments = model.score(observe(moments, ends_s), ends_s)
        np.maximum.at(scores, steps_of(moments), of_moments[:, None])
        yield Prediction(scores, edges_s)
