"""Score moments against kinds that are described in words."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from vedette.core.halves import widened
from vedette.events.cues import Cue, Lines, Values, explain
from vedette.events.kinds import Kind
from vedette.events.motion_cues import hindsight_cues, motion_cues
from vedette.events.sentences import SentenceMatcher
from vedette.events.verifiers import all_verifiers
from vedette.perception.moments import Moments
from vedette.perception.steps import ACTIVE_COLUMN, MOTION_COLUMNS, MOTION_SCALE, STEP_FEATURES
from vedette.perception.verification import ROUNDS

Scores = NDArray[np.float32]
# A last cue for a kind, from the evidence so far.
LastCue = Callable[[Kind, Values], Cue | None]

# Where a trained model starts from: the figure of a step's motion for each `motion` of a kind.
PRIOR_FIGURES = dict.fromkeys(["erratic", "struggling", "stopping"], "erratic")
PRIOR_FIGURES["downward"] = "downward"
PRIOR_MIDPOINT, PRIOR_MOTION_WEIGHT = 4.0, 1.5


@dataclass(frozen=True)
class PromptSettings:
    """Evidence is in hundredths of cosine similarity, as a `SentenceMatcher` gives it."""

    spread: float = 2.0  # How much more than a kind's midpoint it takes to score 0.73.
    # A moment goes to each round of verifiers if it is no further below the midpoint than this.
    reach: tuple[float, ...] = (2.5, 1.0)
    least_evidence: float = 1.0  # Much of ordinary life has less, so that is never verified.
    # By kind and cue, in place of the cues' own. Cross-validation fits these.
    weights: Mapping[tuple[str, str], float] = field(default_factory=dict)


DEFAULT_PROMPT_SETTINGS = PromptSettings()


class Weighed(NamedTuple):
    """One kind in some moments. `proposed` says, for each round, which go to the verifiers."""

    evidence: Values
    cues: list[Cue]
    proposed: list[NDArray[np.bool_]]


class PromptScorer:
    def __init__(
        self, kinds: Sequence[Kind], settings: PromptSettings = DEFAULT_PROMPT_SETTINGS
    ) -> None:
        self.kinds, self.settings = kinds, settings
        self._matcher = SentenceMatcher([(kind.looks_like, kind.unlike) for kind in kinds])

    def load(self) -> None:
        _ = self._matcher.vectors

    def basis(self) -> object:
        """What a kind's scores depend on beside the kind itself."""
        return [(each.name, each.version) for each in all_verifiers()]

    def __call__(self, moments: Moments) -> Scores:
        """Scores from 0 to 1, of shape (moments, kinds)."""
        return self.explained(moments)[0]

    def explained(self, moments: Moments, last_cue: LastCue | None = None) -> tuple[Scores, Lines]:
        """The scores, and why each is what it is.

        A still moment is only for the kinds that need stillness; the rest is not a number.
        """
        scores = np.full((len(moments), len(self.kinds)), np.nan, np.float32)
        lines = np.empty(scores.shape, object)
        for n, (kind, (evidence, cues, _)) in enumerate(self.weigh(moments)):
            if last_cue and (cue := last_cue(kind, evidence)):
                evidence, cues = evidence + self._added(kind, [cue]), [*cues, cue]
            own = (1 + np.tanh((evidence - kind.midpoint) / (2 * self.settings.spread))) / 2
            scores[:, n] = np.where(moments.are_still == (kind.needs == "stillness"), own, np.nan)
            lines[:, n] = explain(kind.looks_like[0], own >= kind.threshold, cues)
        return scores, lines

    def weigh(self, moments: Moments, rounds: int = ROUNDS) -> Iterator[tuple[Kind, Weighed]]:
        """Each kind's evidence: the clip encoder's, the motion's, and that many rounds' opinions.

        An opinion counts only where this kind asked for it, so no kind depends on another.
        """
        likeness, settings = self._matcher.likeness(widened(moments.vectors)), self.settings
        for kind, first_look in zip(self.kinds, likeness.T, strict=True):
            cues, proposed = [Cue("first look", first_look, 1.0), *motion_cues(kind, moments)], []
            evidence = self._added(kind, cues)
            is_asked = moments.are_still == (kind.needs == "stillness")
            for number, reach in enumerate(settings.reach):
                is_near = evidence >= max(kind.midpoint - reach, settings.least_evidence)
                # A follow-up is rare, and the clip encoder is poor at a single picture.
                is_asked = is_asked & (is_near | (moments.are_still & (number == 0)))
                proposed.append(is_asked)
                if number == rounds or not is_asked.any():
                    break
                heard = [
                    cue._replace(values=np.where(is_asked, cue.values, np.nan))
                    for verifier in all_verifiers()
                    if verifier.round == number and verifier.concerns(kind)
                    for cue in verifier.cues(kind, verifier.opinions_of(kind, moments))
                ]
                evidence, cues = evidence + self._added(kind, heard), cues + heard
            if rounds == ROUNDS and (late := list(hindsight_cues(kind, moments))):
                late = [c._replace(values=np.where(proposed[0], c.values, np.nan)) for c in late]
                evidence, cues = evidence + self._added(kind, late), cues + late
            yield kind, Weighed(evidence, cues, proposed + [is_asked] * (ROUNDS - len(proposed)))

    def _added(self, kind: Kind, cues: Sequence[Cue]) -> Values:
        weights = self.settings.weights
        terms = (
            weights.get((kind.name, cue.name), cue.weight) * np.where(np.isnan(v), 0, v)
            for cue in cues
            for v in [cue.values]
        )
        return np.asarray(sum(terms))

    def as_linear(self) -> NDArray[np.float32]:
        """(kinds, step features): a rough first look, as logits of a pooled step."""
        looks = self._matcher.as_linear()
        rows = np.zeros((len(self.kinds), STEP_FEATURES), np.float32)
        rows[:, : looks.shape[1]], rows[:, ACTIVE_COLUMN] = looks, -PRIOR_MIDPOINT / MOTION_SCALE
        for row, kind in zip(rows, self.kinds, strict=True):
            if figure := PRIOR_FIGURES.get(kind.motion):
                row[MOTION_COLUMNS[figure]] = PRIOR_MOTION_WEIGHT / MOTION_SCALE
        return rows / self.settings.spread
