"""Everything that scores an archive's moments: sentences, `unusual`, models and examples."""

import hashlib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from vedette.archive.recordings import Camera
from vedette.archive.store import Archive
from vedette.archive.timelines import Columns, Scores
from vedette.core.errors import UsageError
from vedette.core.tables import label_name
from vedette.events.actions import action_kinds, action_models, stored_scores
from vedette.events.kinds import UNUSUAL, Kind, described_kinds
from vedette.events.models import ModelScorer, models
from vedette.events.prompts import PromptScorer
from vedette.events.teaching import ExampleScorer
from vedette.events.unusual import learn_ordinary, score_unusual, warmth
from vedette.perception.encoder import EXTRACTOR
from vedette.perception.moments import Moments
from vedette.tasks.anomaly.unusual import Ordinary
from vedette.tasks.folders import NORMAL

# What learns from the archive itself learns again once that has grown by this factor.
GROWTH = 1.25
# Raise this with any change to how moments are scored, and archives rank themselves again.
SCORING = 2

Times = NDArray[np.float64]
Scorer = PromptScorer | ModelScorer | ExampleScorer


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
        marks = [note for note in store.notes.find(says="marked") if note.kind not in names]
        scorers: list[Scorer] = [
            PromptScorer(described_kinds(known)),
            *(ModelScorer(model) for model in trained if model.task == "anomaly"),
            ExampleScorer(store, marks),
        ]
        self._scorers = [scorer for scorer in scorers if scorer.kinds]
        self._unusual = [kind for kind in known if kind.name == UNUSUAL]
        self._namers = action_models(store)
        scored = [kind for scorer in self._scorers for kind in scorer.kinds] + self._unusual
        scored += [kind for model in self._namers.values() for kind in action_kinds(model)]
        if not scored:
            raise UsageError("every kind is turned off")
        self.kinds = [
            replace(kind, threshold=threshold, alerts=True) if threshold else kind
            for kind in scored
        ]
        self._store = store
        self._ordinary: dict[Camera, Ordinary | None] = {}

    def find_kind(self, name: str) -> str:
        names = dict.fromkeys(kind.name for kind in self.kinds)
        if label_name(name) not in names:
            raise UsageError(f"no kind is called {name!r}; there are: {', '.join(names)}")
        return label_name(name)

    def versions(self, moment_counts: Mapping[str, int]) -> dict[str, list[str]]:
        """By camera, a text for each kind that changes when its scores there would."""
        bases: list[object] = []
        for scorer in self._scorers:
            learns = isinstance(scorer, ExampleScorer) and _size_class(sum(moment_counts.values()))
            bases += [[scorer.basis(), learns]] * len(scorer.kinds)
        bases += [None] * len(self._unusual)
        bases += [digest for digest, model in self._namers.items() for _ in model.kinds]
        code = version("vedette"), EXTRACTOR, SCORING
        shared = [version_of(code, *pair) for pair in zip(self.kinds, bases, strict=True)]
        return {
            camera: [
                version_of(text, max(_size_class(warmth(count)), -1))
                if kind.name == UNUSUAL
                else text
                for kind, text in zip(self.kinds, shared, strict=True)
            ]
            for camera, count in moment_counts.items()
        }

    def of_kind(self, name: str) -> Callable[[Moments], Scores]:
        """A kind's scores for a few moments by themselves; not a number where that takes more."""
        for scorer in self._scorers:
            if name in (names := [kind.name for kind in scorer.kinds]):
                return lambda moments: scorer(moments)[:, names.index(name)]
        return lambda moments: np.full(len(moments), np.nan, np.float32)

    def columns(self, camera: Camera, wanted: Iterable[Kind]) -> Columns:
        """Load and learn what these kinds need. Others that share a scorer with them come too."""
        keys = {(kind.name, kind.model) for kind in wanted}

        def is_needed(kinds: Iterable[Kind]) -> bool:
            return any((kind.name, kind.model) in keys for kind in kinds)

        scorers = [scorer for scorer in self._scorers if is_needed(scorer.kinds)]
        for scorer in scorers:
            scorer.load()
        kinds, unusual = [kind for scorer in scorers for kind in scorer.kinds], None
        if is_needed(self._unusual):
            if camera not in self._ordinary:  # Cameras come one after another, so one is kept.
                self._ordinary = {camera: learn_ordinary(self._store, camera)}
            kinds, unusual = kinds + self._unusual, partial(score_unusual, self._ordinary[camera])
        namers = {d: model for d, model in self._namers.items() if is_needed(action_kinds(model))}
        kinds += [kind for model in namers.values() for kind in action_kinds(model)]
        return Columns(kinds, partial(_work_out, scorers, unusual), partial(stored_scores, namers))

    def __call__(self, camera: Camera, moments: Moments, wall_times_s: Times) -> Scores:
        """All columns but the last ones, which are those of the models that name actions."""
        return self.columns(camera, self.kinds).worked_out(moments, wall_times_s)


def version_of(*sources: object) -> str:
    return hashlib.sha256(repr(sources).encode()).hexdigest()[:12]


def _work_out(
    scorers: Sequence[Scorer],
    unusual: Callable[[Moments, Times], Scores] | None,
    moments: Moments,
    wall_times_s: Times,
) -> Scores:
    moves = ~moments.are_still  # Only sentences can say anything about a still moment.
    moving = moments if moves.all() else moments[moves]
    edges = np.cumsum([0, *(len(scorer.kinds) for scorer in scorers)])
    scores = np.full((len(moments), edges[-1] + bool(unusual)), np.nan, np.float32)
    for scorer, (first, last) in zip(scorers, pairwise(edges), strict=True):
        if isinstance(scorer, PromptScorer):
            scores[:, first:last] = scorer(moments)
        elif moving:
            scores[moves, first:last] = scorer(moving)
    if unusual and moving:
        scores[moves, -1:] = unusual(moving, wall_times_s[moves])
    return scores


def _size_class(size: float) -> int:
    return math.floor(math.log(max(size, 1e-3), GROWTH))
