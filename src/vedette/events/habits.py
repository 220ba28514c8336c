"""Each camera learns, with no labels, how much its own ordinary sights look like each kind."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedette.core.halves import widened
from vedette.events.cues import Cue, Values
from vedette.events.kinds import Kind
from vedette.events.prompts import PromptScorer
from vedette.perception.moments import Moments
from vedette.tasks.anomaly.unusual import SAME_EVENT_S


@dataclass(frozen=True)
class HabitSettings:
    """A moment is compared with those that look most like it, from other times of its camera."""

    least_seen: int = 300  # With fewer moments, it may be a folder of real incidents.
    neighbours: int = 20
    often: int = 3  # The evidence that this many of them reach is usual there.
    # They count for nothing below the first mean likeness, and in full from the second.
    unlike: float = 0.5
    alike: float = 0.7
    calm: float = 2.5  # What is usual is brought towards this far below the kind's midpoint,
    share: float = 0.8  # by this share of the way, so that its order stays as it was.


DEFAULT_HABITS = HabitSettings()


class Habits:
    """`seen` is a sample of the camera's moments, whose times only have to tell events apart."""

    def __init__(
        self, scorer: PromptScorer, seen: Moments, settings: HabitSettings = DEFAULT_HABITS
    ) -> None:
        seen, self._settings = seen[~seen.are_still], settings
        self._vectors, self._times_s = widened(seen.vectors), seen.facts["end_s"]
        self._evidence = {kind: each.evidence for kind, each in scorer.weigh(seen) if kind.learns}

    def cue(
        self, moments: Moments, times_s: NDArray[np.float64], kind: Kind, evidence: Values
    ) -> Cue | None:
        """Only a kind that `learns` has one, so a fall is a fall however often it happens."""
        settings = self._settings
        if not kind.learns or len(self._times_s) < settings.least_seen:
            return None
        calm = kind.midpoint - settings.calm
        rows, excess = np.flatnonzero(evidence > calm), np.zeros(len(moments), np.float32)
        likeness = widened(moments.vectors[rows]) @ self._vectors.T
        likeness[np.abs(times_s[rows, None] - self._times_s) <= SAME_EVENT_S] = -np.inf
        nearest = np.argpartition(-likeness, settings.neighbours - 1)[:, : settings.neighbours]
        closeness = np.take_along_axis(likeness, nearest, axis=1).mean(axis=1)
        trust = ((closeness - settings.unlike) / (settings.alike - settings.unlike)).clip(0, 1)
        usual = np.sort(self._evidence[kind][nearest])[:, -settings.often]
        excess[rows] = trust * (np.minimum(usual, evidence[rows]) - calm).clip(min=0)
        return Cue("habit", excess, -settings.share, "this camera often sees much the same")
