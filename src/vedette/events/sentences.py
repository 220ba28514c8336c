"""Compare vectors of clips or of stills with the sentences that describe kinds."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from vedette.perception.text import embed_sentences

Sentences = tuple[str, ...]
Embed = Callable[[Sequence[str]], NDArray[np.float32]]


class SentenceMatcher:
    """Each question is some sentences against others. Figures are hundredths of cosine similarity.

    `softness` is between taking the best sentence (0) and the mean of them all (infinity).
    """

    def __init__(
        self,
        questions: Sequence[tuple[Sentences, Sentences]],
        embed: Embed = embed_sentences,
        softness: float = 3.0,
    ) -> None:
        self._embed, self._softness = embed, softness
        self._sentences = sorted({s for like, unlike in questions for s in like + unlike})
        self._like = self._averaging_matrix([like for like, _ in questions])
        self._unlike = self._averaging_matrix([unlike for _, unlike in questions])

    @cached_property
    def vectors(self) -> NDArray[np.float32]:
        return self._embed(self._sentences)

    def likeness(self, vectors: NDArray[np.floating]) -> NDArray[np.float32]:
        """From n unit vectors, an array of shape (n, questions)."""
        match = np.exp(np.asarray(vectors, np.float32) @ self.vectors.T * (100 / self._softness))
        return np.asarray(self._softness * np.log((match @ self._like) / (match @ self._unlike)))

    def as_linear(self) -> NDArray[np.float32]:
        """Weights of shape (questions, dimensions) that give nearly the same figures."""
        return np.asarray((self._like - self._unlike).T @ self.vectors * 100)

    def _averaging_matrix(self, groups: list[Sentences]) -> NDArray[np.float32]:
        member = np.array([[s in group for group in groups] for s in self._sentences], np.float32)
        member = member.reshape(len(self._sentences), len(groups))
        return np.asarray(member / member.sum(axis=0))
