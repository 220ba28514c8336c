"""Everything that scores an archive's moments: sentences, `unusual`, models and examples."""

import hashlib
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from importlib.metadata import version

import numpy as np
from numpy.typing import NDArray

from vedette.analysis.actions import StoredActions
from vedette.analysis.kinds import UNUSUAL, Kind, described_kinds
from vedette.analysis.models import ModelScorer, models
from vedette.analysis.scoring import PromptScorer
from vedette.analysis.teaching import ExampleScorer
from vedette.analysis.unusual import learn_ordinary, score_unusual, warmth
from vedette.archive.records import Camera
from vedette.archive.store import Archive
from vedette.errors import UsageError
from vedette.learning.folders import NORMAL
from vedette.learning.model_file import content_digest
from vedette.learning.tables import label_name
from vedette.methods.anomaly.unusual import Ordinary
from vedette.perception.encoder import EXTRACTOR
from vedette.perception.moments import Moments

# What learns from the archive itself learns again once that has grown by this factor.
GROWTH = 1.25
# Raise this with any change to how moments are scored, and archives rank themselves again.
SCORING = 2


class Scorers:
    """`kinds` names the columns of the scores. No network loads until something is scored."""

    def __init__(
        self, store: Archive, known: Sequence[Kind], threshold: float | None = None
    ) -> None:
        if threshold is not None and not 0 < threshold <= 1:
            raise UsageError(f"the threshold must be above 0 and up to 1, not {threshold:g}")
        trained = [model for model in models(archive=store.folder) if model.kinds]
        names = {kind.name for kind in known} | {name for model in trained for name in model.kinds}
        names.add(NORMAL)
        self._marks = [note for note in store.notes.find(says="marked") if note.kind not in names]
        self._scorers: list[PromptScorer | ModelScorer | ExampleScorer] = [
            PromptScorer(described_kinds(known)),
            *(ModelScorer(model) for model in trained if model.task == "anomaly"),
            ExampleScorer(store, self._marks),
        ]
        self._scorers = [scorer for scorer in self._scorers if scorer.kinds]
        self._unusual = [kind for kind in known if kind.name == UNUSUAL]
        scored = [kind for scorer in self._scorers for kind in scorer.kinds] + self._unusual
        self.stored = StoredActions(store)
        scored += self.stored.kinds
        if not scored:
            raise UsageError("every kind is turned off")
        self.kinds = [
            replace(kind, threshold=threshold, alerts=True) if threshold else kind
            for kind in scored
        ]
        self._digests = [content_digest(model.file) for model in trained]
        self._store = store
        self._ordinary: dict[Camera, Ordinary | None] = {}

    def find_kind(self, name: str) -> str:
        names = dict.fromkeys(kind.name for kind in self.kinds)
        if label_name(name) not in names:
            raise UsageError(f"no kind is called {name!r}; there are: {', '.join(names)}")
        return label_name(name)

    def version(self, camera: Camera) -> str:
        """Changes when this camera's scores would."""
        own = _size_class(warmth(self._moment_counts.get(camera.name, 0)))
        every = _size_class(sum(self._moment_counts.values()))
        learnt = [max(own, -1) if self._unusual else None, every if self._marks else None]
        return repr([self._setting, camera, self._marks, learnt])

    def of_kind(self, name: str) -> Callable[[Moments], NDArray[np.float32]]:
        """A kind's scores for a few moments by themselves; not a number where that takes more."""
        for scorer in self._scorers:
            if name in (names := [kind.name for kind in scorer.kinds]):
                return lambda moments: scorer(moments)[:, names.index(name)]
        return lambda moments: np.full(len(moments), np.nan, np.float32)

    def __call__(
        self, camera: Camera, moments: Moments, wall_times_s: NDArray[np.float64]
    ) -> NDArray[np.float32]:
        """The columns that are worked out; those of `stored` follow them."""
        scores = [np.empty((len(moments), 0), np.float32)]
        moves = ~moments.are_still  # Only sentences can say anything about a still moment.
        moving = moments if moves.all() else moments[moves]

        def of_moving(
            score: Callable[[Moments], NDArray[np.float32]], kinds: int
        ) -> NDArray[np.float32]:
            columns = np.full((len(moments), kinds), np.nan, np.float32)
            if moving:
                columns[moves] = score(moving)
            return columns

        for scorer in self._scorers:
            is_worded = isinstance(scorer, PromptScorer)
            scores.append(scorer(moments) if is_worded else of_moving(scorer, len(scorer.kinds)))
        if self._unusual:
            if camera not in self._ordinary:  # Cameras come one after another, so one is kept.
                self._ordinary = {camera: learn_ordinary(self._store, camera)}
            scores.append(
                of_moving(
                    partial(
                        score_unusual, self._ordinary[camera], wall_times_s=wall_times_s[moves]
                    ),
                    1,
                )
            )
        return np.concatenate(scores, axis=1)

    @cached_property
    def _setting(self) -> str:
        text = repr([version("vedette"), EXTRACTOR, SCORING, self.kinds, self._digests])
        return hashlib.sha256(text.encode()).hexdigest()

    @cached_property
    def _moment_counts(self) -> dict[str, int]:
        sizes = self._store.moments.sizes
        return {name: sum(sizes(name).values()) for name in self._store.cameras()}


def _size_class(size: float) -> int:
    return math.floor(math.log(max(size, 1e-3), GROWTH))
