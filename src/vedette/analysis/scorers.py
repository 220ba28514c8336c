"""Everything that scores an archive's moments: sentences, `unusual` and trained models."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from vedette.analysis.kinds import UNUSUAL, Kind, described_kinds
from vedette.analysis.models import ModelScorer, models
from vedette.analysis.scoring import PromptScorer
from vedette.analysis.unusual import learn_ordinary, score_unusual
from vedette.archive.records import Camera
from vedette.archive.store import Archive
from vedette.errors import UsageError
from vedette.learning.tables import label_name
from vedette.methods.anomaly.unusual import Ordinary
from vedette.perception.moments import Moments


class Scorers:
    """`kinds` names the columns of the scores: all, or those called `only`."""

    def __init__(
        self, store: Archive, known: Sequence[Kind], only: str | None, threshold: float | None
    ) -> None:
        if threshold is not None and not 0 < threshold <= 1:
            raise UsageError(f"the threshold must be above 0 and up to 1, not {threshold:g}")
        trained = models(archive=store.folder)
        names = dict.fromkeys([*(k.name for k in known), *(n for m in trained for n in m.kinds)])
        wanted = {name for name in names if only is None or name == label_name(only)}
        if not wanted:
            raise UsageError(
                f"no kind is called {only!r}; there are: {', '.join(names)}"
                if names
                else "every kind is turned off"
            )
        chosen = [kind for kind in known if kind.name in wanted]
        self._scorers: list[PromptScorer | ModelScorer] = [
            ModelScorer(model) for model in trained if wanted & set(model.kinds)
        ]
        if described := described_kinds(chosen):
            self._scorers.insert(0, PromptScorer(described))
        self._unusual = [kind for kind in chosen if kind.name == UNUSUAL]
        scored = [kind for scorer in self._scorers for kind in scorer.kinds] + self._unusual
        self._columns = [n for n, kind in enumerate(scored) if kind.name in wanted]
        self.kinds = [
            replace(scored[n], threshold=threshold or scored[n].threshold) for n in self._columns
        ]
        self._store = store
        self._ordinary: dict[Camera, Ordinary | None] = {}

    def __call__(
        self, camera: Camera, moments: Moments, wall_times_s: NDArray[np.float64]
    ) -> NDArray[np.float32]:
        scores = [scorer(moments) for scorer in self._scorers]
        if self._unusual:
            if camera not in self._ordinary:  # Cameras come one after another, so one is kept.
                self._ordinary = {camera: learn_ordinary(self._store, camera)}
            scores.append(score_unusual(self._ordinary[camera], moments, wall_times_s))
        return np.concatenate(scores, axis=1)[:, self._columns]
