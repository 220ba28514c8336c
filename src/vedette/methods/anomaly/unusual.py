"""Rank what departs from a camera's ordinary moments, in how it looks or how fast it moves."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]

MAX_SEEN = 1024  # Scoring takes time in proportion to this.
NEIGHBOURS = 5
PLACE_RADIUS = 0.15  # Perspective makes speeds comparable only within about this distance.
# With few ordinary moments, every new one looks strange. This many earn half the trust.
HALF_TRUST = 300
# An event must not pass for ordinary by resembling itself.
SAME_EVENT_S = 60.0
LASTING_S = 2.0
# Robust standard deviations that score 0.5, and how many more reach 0.73.
MIDPOINT, SPREAD = 4.0, 1.0


@dataclass(frozen=True)
class Observed:
    """Parallel arrays, one row a moment. `times_s` only has to tell events apart."""

    vectors: Floats
    places: Floats
    log_speeds: Floats
    times_s: NDArray[np.float64]


class Ordinary:
    """What one camera usually sees."""

    def __init__(self, seen: Observed) -> None:
        self._seen = seen
        departures = self._departures(seen)
        self._centre = np.median(departures, axis=0)
        self._spread = np.maximum(1.48 * np.median(np.abs(departures - self._centre), axis=0), 0.1)
        self._trust = np.array([len(seen.times_s) / (len(seen.times_s) + HALF_TRUST), 1])

    def score(self, moments: Observed) -> Floats:
        """From 0 to 1 for moments in time order. What lasts counts more than a single window."""
        sigmas = ((self._departures(moments) - self._centre) / self._spread * self._trust).max(
            axis=1
        )
        times_s = moments.times_s
        firsts = np.searchsorted(times_s, times_s - LASTING_S - 0.5)
        lasts = np.searchsorted(times_s, times_s + LASTING_S + 0.5)
        lasting = np.empty_like(sigmas)
        for n, (first, last) in enumerate(zip(firsts, lasts, strict=True)):
            around = sigmas[first:last][times_s[first:last] != times_s[n]]
            lasting[n] = (sigmas[n] + around.max()) / 2 if len(around) else sigmas[n]
        return np.asarray(1 / (1 + np.exp((MIDPOINT - lasting) / SPREAD)), np.float32)

    def _departures(self, moments: Observed) -> Floats:
        """(moments, 2): log distance to the nearest looks, and log speed over the local one."""
        seen = self._seen
        is_other = np.abs(moments.times_s[:, None] - seen.times_s) > SAME_EVENT_S
        is_other[is_other.sum(axis=1) < NEIGHBOURS] = True
        distances = np.where(is_other, 1 - moments.vectors @ seen.vectors.T, 2)
        count = min(NEIGHBOURS, len(seen.times_s))
        nearest = np.partition(distances, count - 1, axis=1)[:, :count].mean(axis=1)
        apart = sum((moments.places[:, [n]] - seen.places[:, n]) ** 2 for n in (0, 1))
        weights = (np.exp(-apart / (2 * PLACE_RADIUS**2)) + 1e-3) * is_other
        usual = weights @ seen.log_speeds / weights.sum(axis=1)
        return np.stack([np.log(np.maximum(nearest, 0) + 0.02), moments.log_speeds - usual], axis=1)
