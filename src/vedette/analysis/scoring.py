"""Score moments against kinds, with no training."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from vedette.analysis.kinds import Kind
from vedette.perception.moments import Moments
from vedette.perception.motion import motion_evidence
from vedette.perception.steps import ACTIVE_COLUMN, MOTION_COLUMNS, MOTION_SCALE, STEP_FEATURES
from vedette.perception.text import embed_sentences

# Evidence is in hundredths of cosine similarity: the kind's sentences against ordinary life's.
SOFTNESS = 3.0  # Between the best sentence (0) and the mean of them all (infinity).
MOTION_WEIGHT = 1.5
# Evidence that scores 0.5, and how much more it takes to reach 0.73.
MIDPOINT, SPREAD = 4.0, 2.0


class PromptScorer:
    def __init__(self, kinds: Sequence[Kind]) -> None:
        self.kinds = kinds
        sentences = sorted({s for kind in kinds for s in kind.looks_like + kind.unlike})
        self._sentences = sentences
        self._like = _averaging_matrix(sentences, [kind.looks_like for kind in kinds])
        self._unlike = _averaging_matrix(sentences, [kind.unlike for kind in kinds])

    @cached_property
    def _vectors(self) -> NDArray[np.float32]:
        return embed_sentences(self._sentences)

    def __call__(self, moments: Moments) -> NDArray[np.float32]:
        """Scores from 0 to 1, of shape (moments, kinds)."""
        match = np.exp(moments.vectors.astype(np.float32) @ self._vectors.T * (100 / SOFTNESS))
        evidence = SOFTNESS * np.log((match @ self._like) / (match @ self._unlike))
        for column, kind in enumerate(self.kinds):
            if kind.motion != "any":
                evidence[:, column] += MOTION_WEIGHT * motion_evidence(moments.facts[kind.motion])
        return np.asarray(1 / (1 + np.exp((MIDPOINT - evidence) / SPREAD)), np.float32)

    def as_linear(self) -> NDArray[np.float32]:
        """(kinds, step features): nearly the same scores, as logits of a pooled step."""
        looks = (self._like - self._unlike).T @ self._vectors * 100
        rows = np.zeros((len(self.kinds), STEP_FEATURES), np.float32)
        rows[:, : looks.shape[1]], rows[:, ACTIVE_COLUMN] = looks, -MIDPOINT / MOTION_SCALE
        for row, kind in zip(rows, self.kinds, strict=True):
            if kind.motion != "any":
                row[MOTION_COLUMNS[kind.motion]] = MOTION_WEIGHT / MOTION_SCALE
        return rows / SPREAD


def _averaging_matrix(sentences: list[str], groups: list[tuple[str, ...]]) -> NDArray[np.float32]:
    member = np.array([[s in group for group in groups] for s in sentences], np.float32)
    member = member.reshape(len(sentences), len(groups))
    return np.asarray(member / member.sum(axis=0))
