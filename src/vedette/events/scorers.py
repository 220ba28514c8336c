"""Everything that scores an archive's moments: sentences, `unusual`, models and examples."""

import hashlib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from importlib.metadata import version
from itertools import pairwise
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from vedette.archive import Archive
from vedette.archive.cameras import Camera
from vedette.core.errors import UsageError
from vedette.core.tables import label_name
from vedette.events.actions import ActionScorer, action_models
from vedette.events.cues import Lines
from vedette.events.examples import ExampleScorer
from vedette.events.habits import Habits
from vedette.events.kind_files import kinds
from vedette.events.kinds import EXAMPLES, UNUSUAL, Kind, described_kinds
from vedette.events.models import ModelScorer, models
from vedette.events.policy import Policy, policy_for
from vedette.events.prompts import PromptScorer
from vedette.events.unusual import camera_sample, learn_ordinary, score_unusual, warmth
from vedette.perception.encoder import EXTRACTOR
from vedette.perception.moments import Moments
from vedette.tasks.anomaly.unusual import Ordinary
from vedette.tasks.folders import NORMAL

# What learns from the archive itself learns again once that has grown by this factor.
GROWTH = 1.25
# Raise this with any change to how moments are scored, and archives rank themselves again.
SCORING = 4

Times = NDArray[np.float64]
Scores = NDArray[np.float32]


class Scorer(Protocol):
    @property
    def kinds(self) -> Sequence[Kind]: ...

    def load(self) -> None: ...

    def basis(self) -> object:
        """What its scores depend on, beside the kind itself and the moments."""

    def __call__(self, moments: Moments) -> Scores:
        """From 0 to 1, of shape (moments, kinds); not a number where it has nothing to say."""


@dataclass(frozen=True)
class Columns:
    """Any thread can `score` with these, given moments and times that tell events apart.

    It gives the scores and, for the kinds in words, why.
    """

    kinds: list[Kind]
    score: Callable[[Moments, Times], tuple[Scores, Lines]]

    def index(self, kind: Kind) -> int:
        return self.kinds.index(kind)


class _Learned:
    """What a camera's own history teaches. Each part is learned when it is first needed."""

    def __init__(self, store: Archive, camera: Camera, scorers: Sequence[Scorer]) -> None:
        self._prompts = next((each for each in scorers if isinstance(each, PromptScorer)), None)
        self._seen, self._count = camera_sample(store, camera)

    @cached_property
    def ordinary(self) -> Ordinary | None:
        return learn_ordinary(self._seen, self._count)

    @cached_property
    def habits(self) -> Habits | None:
        return Habits(self._prompts, self._seen) if self._prompts else None


class Scorers:
    """`kinds` holds every kind of the archive. No network loads until something is scored.

    `known` stands in for the archive's kinds.toml, and `threshold` for every policy.
    """

    def __init__(
        self, store: Archive, known: Sequence[Kind] | None = None, threshold: float | None = None
    ) -> None:
        if threshold is not None and not 0 < threshold <= 1:
            raise UsageError(f"the threshold must be above 0 and up to 1, not {threshold:g}")
        known = kinds(archive=store.folder) if known is None else known
        trained = [model for model in models(archive=store.folder) if model.kinds]
        names = {kind.name for kind in known if kind.model != EXAMPLES}
        names |= {NORMAL, *(name for model in trained for name in model.kinds)}
        marks = [each for each in store.annotations.find(says="marked") if each.kind not in names]
        scorers: list[Scorer] = [
            PromptScorer(described_kinds(known)),
            *(ModelScorer(model) for model in trained if model.task == "anomaly"),
            ExampleScorer(store, marks, known),
            *(ActionScorer(*pair) for pair in action_models(store.folder).items()),
        ]
        self._scorers = [scorer for scorer in scorers if scorer.kinds]
        self._unusual = [kind for kind in known if kind.name == UNUSUAL]
        self.kinds = [kind for scorer in self._scorers for kind in scorer.kinds] + self._unusual
        self.kinds += [kind for kind in known if kind.rule]
        if not self.kinds:
            raise UsageError("every kind is turned off")
        self._store, self._threshold = store, threshold
        self._learned: dict[Camera, _Learned] = {}
        self._rule_cameras = {
            kind: self._named_cameras(kind.name, kind.rule.cameras)
            for kind in known
            if kind.rule and kind.rule.cameras
        }

    def find_kind(self, name: str) -> str:
        names = dict.fromkeys(kind.name for kind in self.kinds)
        if label_name(name) not in names:
            raise UsageError(f"no kind is called {name!r}; there are: {', '.join(names)}")
        return label_name(name)

    def policies(self, camera: Camera) -> dict[Kind, Policy]:
        """For each kind that is looked for on this camera."""
        return {
            kind: Policy(self._threshold, True) if self._threshold else policy_for(camera, kind)
            for kind in self.kinds
            if camera.id in self._rule_cameras.get(kind, [camera.id])
        }

    def alerting(self, camera: Camera) -> dict[Kind, Policy]:
        """Only of the kinds that alert there."""
        return {kind: policy for kind, policy in self.policies(camera).items() if policy.alerts}

    def versions(self) -> dict[int, dict[Kind, str]]:
        """By camera id, a text for each kind that changes when its incidents there would."""
        counts = self._store.moments.counts()
        bases: dict[Kind, object] = {k: k.rule.version for k in self.kinds if k.rule}
        for scorer in self._scorers:
            learns = isinstance(scorer, ExampleScorer) and _size_class(sum(counts.values()))
            bases |= dict.fromkeys(scorer.kinds, (scorer.basis(), learns))
        code = version("vedette"), EXTRACTOR, SCORING
        shared = {kind: version_of(code, kind, bases.get(kind)) for kind in self.kinds}
        return {
            camera.id: {
                kind: version_of(
                    shared[kind],
                    policy,
                    kind.learns and size,
                    kind.name == UNUSUAL and max(size, -1),
                )
                for kind, policy in self.policies(camera).items()
            }
            for camera in self._store.cameras.all().values()
            for size in [_size_class(warmth(counts.get(camera.id, 0)))]
        }

    def of_kind(self, name: str) -> Callable[[Moments], Scores]:
        """A kind's scores for a few moments by themselves; not a number where that takes more."""
        for scorer in self._scorers:
            if name in (names := [kind.name for kind in scorer.kinds]):
                return lambda moments: scorer(moments)[:, names.index(name)]
        return lambda moments: np.full(len(moments), np.nan, np.float32)

    def columns(self, camera: Camera, wanted: Iterable[Kind]) -> Columns:
        """Load and learn what these kinds need. Others that share a scorer with them come too."""
        wanted = set(wanted)
        scorers = [scorer for scorer in self._scorers if wanted.intersection(scorer.kinds)]
        for scorer in scorers:
            scorer.load()
        scored, habits, unusual = [kind for scorer in scorers for kind in scorer.kinds], None, None
        if any(kind.learns for kind in wanted):
            habits = self._learned_by(camera).habits
        if wanted.intersection(self._unusual):
            scored += self._unusual
            unusual = partial(score_unusual, self._learned_by(camera).ordinary)
        return Columns(scored, partial(score_moments, scorers, habits, unusual))

    def _learned_by(self, camera: Camera) -> _Learned:
        if camera not in self._learned:  # Cameras come one after another, so one is kept.
            self._learned = {camera: _Learned(self._store, camera, self._scorers)}
        return self._learned[camera]

    def _named_cameras(self, kind: str, names: Sequence[str]) -> set[int]:
        """As in `watch`'s settings, a name goes on meaning its camera after a rename."""
        cameras = self._store.cameras
        try:
            found = [
                [own] if (own := cameras.with_alias(n)) else cameras.matching(n) for n in names
            ]
        except UsageError as error:
            raise UsageError(f"kinds.toml: {kind}.cameras: {error}") from None
        return {camera.id for each in found for camera in each}


def settings_stamp(store: Archive) -> object:
    """Differs after a change to the archive's kinds, models, marks or verdicts."""
    paths = [store.folder / "kinds.toml", store.folder / "models"]
    said = [(each.id, each.kind, each.says, each.peak_s) for each in store.annotations.find()]
    return [path.stat().st_mtime_ns for path in paths if path.exists()], said


def version_of(*sources: object) -> str:
    return hashlib.sha256(repr(sources).encode()).hexdigest()[:12]


def score_moments(
    scorers: Sequence[Scorer],
    habits: Habits | None,
    unusual: Callable[[Moments, Times], Scores] | None,
    moments: Moments,
    times_s: Times,
) -> tuple[Scores, Lines]:
    moves = ~moments.are_still  # Only sentences can say anything about a still moment.
    moving = moments if moves.all() else moments[moves]
    edges = np.cumsum([0, *(len(scorer.kinds) for scorer in scorers)])
    scores = np.full((len(moments), edges[-1] + bool(unusual)), np.nan, np.float32)
    lines = np.full(scores.shape, "", object)
    for scorer, (first, last) in zip(scorers, pairwise(edges), strict=True):
        if isinstance(scorer, PromptScorer):
            habit = partial(habits.cue, moments, times_s) if habits else None
            scores[:, first:last], lines[:, first:last] = scorer.explained(moments, habit)
        elif moving:
            scores[moves, first:last] = scorer(moving)
    if unusual and moving:
        scores[moves, -1:] = unusual(moving, times_s[moves])
    return scores, lines


def _size_class(size: float) -> int:
    return math.floor(math.log(max(size, 1e-3), GROWTH))
