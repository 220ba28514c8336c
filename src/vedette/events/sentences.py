"""Compare moments' vectors with the sentences that describe kinds."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from vedette.events.kinds import Kind
from vedette.perception.text import embed_sentences

SOFTNESS = 3.0  # Between the best sentence (0) and the mean of them all (infinity).


class SentenceMatcher:
    """Figures are hundredths of cosine similarity: a kind's sentences against ordinary life's."""

    def __init__(self, kinds: Sequence[Kind]) -> None:
        self._sentences = sorted({s for kind in kinds for s in kind.looks_like + kind.unlike})
        self._like = self._averaging_matrix([kind.looks_like for kind in kinds])
        self._unlike = self._averaging_matrix([kind.unlike for kind in kinds])

    @cached_property
    def vectors(self) -> NDArray[np.float32]:
        return embed_sentences(self._sentences)

    def likeness(self, vectors: NDArray[np.floating]) -> NDArray[np.float32]:
        """From unit vectors of shape (n, 512), an array of shape (n, kinds)."""
        match = np.exp(np.asarray(vectors, np.float32) @ self.vectors.T * (100 / SOFTNESS))
        return np.asarray(SOFTNESS * np.log((match @ self._like) / (match @ self._unlike)))

    def as_linear(self) -> NDArray[np.float32]:
        """Weights of shape (kinds, 512) that give nearly the same figures."""
        return np.asarray((self._like - self._unlike).T @ self.vectors * 100)

    def _averaging_matrix(self, groups: list[tuple[str, ...]]) -> NDArray[np.float32]:
        member = np.array([[s in group for group in groups] for s in self._sentences], np.float32)
        member = member.reshape(len(self._sentences), len(groups))
        return np.asarray(member / member.sum(axis=0))
