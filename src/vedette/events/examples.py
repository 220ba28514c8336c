"""Make a new kind from the spans that a user has marked with its name."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from vedette.archive import Archive
from vedette.archive.annotations import Annotation
from vedette.events.kinds import EXAMPLES, Kind, marked_kind
from vedette.events.teaching import moments_meant
from vedette.perception.moments import Moments
from vedette.tasks import few_shot

BACKGROUND_BLOCKS, BACKGROUND_MOMENTS = 400, 4000


class ExampleScorer:
    """Scores the kinds that have no description and no model, only marked spans."""

    def __init__(self, store: Archive, marks: Sequence[Annotation], known: Sequence[Kind]) -> None:
        own = {kind.name: kind for kind in known if kind.model == EXAMPLES}
        names = sorted({mark.kind for mark in marks} | own.keys())
        self.kinds = [own.get(name) or marked_kind(name) for name in names]
        self._store, self._marks = store, marks

    def load(self) -> None:
        _ = self._fitted

    def basis(self) -> object:
        return self._marks

    def __call__(self, moments: Moments) -> NDArray[np.float32]:
        weights, biases = self._fitted
        features = few_shot.teaching_features(moments.vectors, moments.facts)
        return few_shot.sigmoid(features @ weights.T + biases)

    @cached_property
    def _fitted(self) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """A kind whose spans hold no activity scores nothing at all."""
        seen = self._store.moments.sample(BACKGROUND_BLOCKS, BACKGROUND_MOMENTS)
        background = few_shot.teaching_features(seen.vectors, seen.facts)
        weights = np.full((len(self.kinds), background.shape[1] + 1), np.nan, np.float32)
        for row, kind in zip(weights, self.kinds, strict=True):
            spans = [moments_meant(self._store, m) for m in self._marks if m.kind == kind.name]
            if examples := [few_shot.teaching_features(m.vectors, m.facts) for m in spans if m]:
                row[:-1], row[-1] = few_shot.fit_examples(examples, background)
        return weights[:, :-1], weights[:, -1]
