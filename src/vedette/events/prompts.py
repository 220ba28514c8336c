"""Score moments against kinds that are described in words."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from vedette.core.halves import widened
from vedette.events.kinds import Kind
from vedette.events.sentences import SentenceMatcher
from vedette.events.verifiers import all_verifiers
from vedette.perception.moments import Moments
from vedette.perception.motion import motion_evidence
from vedette.perception.steps import ACTIVE_COLUMN, MOTION_COLUMNS, MOTION_SCALE, STEP_FEATURES

HEAD_FILE = Path(__file__).with_name("heads.safetensors")
# Evidence is in hundredths of cosine similarity: the kind's sentences against ordinary life's.
MOTION_WEIGHT = 1.5
# Evidence that scores 0.5, and how much more it takes to reach 0.73.
MIDPOINT, SPREAD = 4.0, 2.0
# Each motion's main figure; and for two, a cue with its usual value and its weight.
FIGURES = {
    "erratic": "erratic",
    "downward": "downward",
    "struggling": "erratic",
    "stopping": "erratic",
}
MOTION_CUES = {"struggling": ("ragged", 0.25, 2.0), "stopping": ("slowing", 1.0, 1.5)}
# Someone who falls flails as a fighter does, and should raise one alert.
FALLING_DOUBT = 2.0


class PromptScorer:
    def __init__(self, kinds: Sequence[Kind], fight_head: bool = True) -> None:
        self.fight_head = _shipped_head() if fight_head else None
        self.kinds = kinds
        self._matcher = SentenceMatcher(kinds)

    def load(self) -> None:
        _ = self._matcher.vectors

    def basis(self) -> object:
        """What a kind's scores depend on beside the kind itself."""
        falls = [
            replace(k, threshold=0, alerts=True) for k in self.kinds if k.needs == "going_down"
        ]
        return falls, [(each.name, each.version) for each in all_verifiers()]

    def __call__(self, moments: Moments) -> NDArray[np.float32]:
        """Scores from 0 to 1, of shape (moments, kinds).

        A still moment is only for the kinds that need stillness; the rest is not a number.
        """
        wants_still = np.array([kind.needs == "stillness" for kind in self.kinds])
        return np.where(moments.are_still[:, None] == wants_still, self.unmasked(moments), np.nan)

    def unmasked(self, moments: Moments) -> NDArray[np.float32]:
        evidence = self._matcher.likeness(vectors := widened(moments.vectors))
        heard = [(each, said) for each in all_verifiers() if (said := each.opinions_of(moments))]
        for column, kind in zip(evidence.T, self.kinds, strict=True):
            column += _motion_evidence(kind, moments)
            for verifier, opinions in heard:
                column += np.nan_to_num(verifier.evidence(kind, opinions))
            if kind.measured and kind.name == "fight" and self.fight_head is not None:
                column += vectors @ self.fight_head[:-1] + self.fight_head[-1]
        needs = np.array([kind.needs for kind in self.kinds])
        falling = evidence[:, needs == "going_down"].max(axis=1, initial=0, keepdims=True)
        evidence -= FALLING_DOUBT * (
            (needs == "two_people") & (falling > np.maximum(evidence, MIDPOINT))
        )
        return np.asarray(1 / (1 + np.exp((MIDPOINT - evidence) / SPREAD)), np.float32)

    def as_linear(self) -> NDArray[np.float32]:
        """(kinds, step features): nearly the same scores, as logits of a pooled step."""
        looks = self._matcher.as_linear()
        rows = np.zeros((len(self.kinds), STEP_FEATURES), np.float32)
        rows[:, : looks.shape[1]], rows[:, ACTIVE_COLUMN] = looks, -MIDPOINT / MOTION_SCALE
        for row, kind in zip(rows, self.kinds, strict=True):
            if kind.motion != "any":
                row[MOTION_COLUMNS[FIGURES[kind.motion]]] = MOTION_WEIGHT / MOTION_SCALE
        return rows / SPREAD


@cache
def _shipped_head() -> NDArray[np.float32]:
    """Weights on a moment's vector, then a bias."""
    return load_file(HEAD_FILE)["fight"]


def _motion_evidence(kind: Kind, moments: Moments) -> NDArray[np.float32]:
    evidence = np.zeros(len(moments), np.float32)
    if kind.motion in FIGURES:
        evidence += MOTION_WEIGHT * motion_evidence(moments.facts[FIGURES[kind.motion]])
    if kind.motion in MOTION_CUES:
        cue, usual, weight = MOTION_CUES[kind.motion]
        evidence += weight * np.nan_to_num(np.log((moments.cues[cue] / usual).clip(1 / 3, 3)))
    return evidence
