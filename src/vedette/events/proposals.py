"""The networks that `scan`, `watch` and `eval` look with."""

from collections.abc import Container

import numpy as np
from numpy.typing import NDArray

from vedette.events.kinds import MEASURED, load_kinds
from vedette.events.prompts import PromptScorer
from vedette.networks.runtime import Precision
from vedette.perception.cues import VIEWED_KINDS
from vedette.perception.encoder import ClipEncoder, Vectors
from vedette.perception.moments import Moments
from vedette.perception.people.detector import Detector
from vedette.perception.pipeline import Perceivers
from vedette.perception.verification import DETECTOR_SIZE

# A second look seldom lifts a lower score to a threshold.
SUSPECT_SCORE = 0.37


def default_perceivers(
    precision: Precision | None = None,
    tracker: Detector | None = None,
    people: bool = True,
    kinds: Container[str] = MEASURED,
) -> Perceivers:
    """Without `people`, no detector runs at all. Only `kinds` get a second look."""
    checker = (
        Detector(tracker.name if tracker else None, precision, DETECTOR_SIZE) if people else None
    )
    return Perceivers(ClipEncoder(precision), tracker, BuiltInJudge(kinds), checker)


class BuiltInJudge:
    """It knows only the built-in kinds, so what is stored does not depend on a user's settings."""

    def __init__(self, wanted: Container[str]) -> None:
        kinds = {kind.name: kind for kind in load_kinds()}
        self._scorer = PromptScorer(
            [kinds[name] for name in dict.fromkeys(VIEWED_KINDS + MEASURED)], fight_head=False
        )
        self._wanted = wanted

    def suspects(self, moment: Moments) -> set[str]:
        pairs = zip(self._scorer.kinds, self._scorer.unmasked(moment)[0], strict=True)
        found = {kind.name for kind, score in pairs if score >= SUSPECT_SCORE}
        if "fall" in found:
            found.add("person_down")
        return {name for name in found if name in self._wanted}

    def evidence_gained(self, moment: Moments, wider: Vectors) -> NDArray[np.float32]:
        first, second = self._scorer.likeness(np.vstack([moment.vectors, wider]))
        return np.asarray(second - first)[: len(VIEWED_KINDS)]
