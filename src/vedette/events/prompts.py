"""Score moments against kinds that are described in words."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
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
# The figure of a moment's motion that each `motion` of a kind favours.
FIGURES = {
    "erratic": "erratic",
    "downward": "downward",
    "struggling": "erratic",
    "stopping": "erratic",
}


@dataclass(frozen=True)
class PromptSettings:
    """Evidence is in hundredths of cosine similarity, as a `SentenceMatcher` gives it."""

    midpoint: float = 4.0  # The evidence that scores 0.5.
    spread: float = 2.0  # How much more it takes to reach 0.73.
    motion_weight: float = 1.5
    # For these two motions, also a cue with its usual value and its weight.
    struggling: tuple[str, float, float] = ("ragged", 0.25, 2.0)
    stopping: tuple[str, float, float] = ("slowing", 1.0, 1.5)
    # Someone who falls flails as a fighter does, and should raise one alert.
    falling_doubt: float = 2.0


DEFAULT_PROMPT_SETTINGS = PromptSettings()


class PromptScorer:
    def __init__(
        self,
        kinds: Sequence[Kind],
        fight_head: bool = True,
        settings: PromptSettings = DEFAULT_PROMPT_SETTINGS,
    ) -> None:
        self.settings = settings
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
        settings = self.settings
        heard = [(each, said) for each in all_verifiers() if (said := each.opinions_of(moments))]
        for column, kind in zip(evidence.T, self.kinds, strict=True):
            column += _motion_evidence(kind, moments, settings)
            for verifier, opinions in heard:
                column += np.nan_to_num(verifier.evidence(kind, opinions))
            if kind.measured and kind.name == "fight" and self.fight_head is not None:
                column += vectors @ self.fight_head[:-1] + self.fight_head[-1]
        needs = np.array([kind.needs for kind in self.kinds])
        falling = evidence[:, needs == "going_down"].max(axis=1, initial=0, keepdims=True)
        evidence -= settings.falling_doubt * (
            (needs == "two_people") & (falling > np.maximum(evidence, settings.midpoint))
        )
        return np.asarray(
            1 / (1 + np.exp((settings.midpoint - evidence) / settings.spread)), np.float32
        )

    def as_linear(self) -> NDArray[np.float32]:
        """(kinds, step features): nearly the same scores, as logits of a pooled step."""
        looks = self._matcher.as_linear()
        rows = np.zeros((len(self.kinds), STEP_FEATURES), np.float32)
        rows[:, : looks.shape[1]], rows[:, ACTIVE_COLUMN] = (
            looks,
            -self.settings.midpoint / MOTION_SCALE,
        )
        for row, kind in zip(rows, self.kinds, strict=True):
            if kind.motion != "any":
                row[MOTION_COLUMNS[FIGURES[kind.motion]]] = (
                    self.settings.motion_weight / MOTION_SCALE
                )
        return rows / self.settings.spread


@cache
def _shipped_head() -> NDArray[np.float32]:
    """Weights on a moment's vector, then a bias."""
    return load_file(HEAD_FILE)["fight"]


def _motion_evidence(kind: Kind, moments: Moments, settings: PromptSettings) -> NDArray[np.float32]:
    evidence = np.zeros(len(moments), np.float32)
    if kind.motion in FIGURES:
        evidence += settings.motion_weight * motion_evidence(moments.facts[FIGURES[kind.motion]])
    if kind.motion in ("struggling", "stopping"):
        cue, usual, weight = getattr(settings, kind.motion)
        evidence += weight * np.nan_to_num(np.log((moments.cues[cue] / usual).clip(1 / 3, 3)))
    return evidence
