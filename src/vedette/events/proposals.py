"""Choose the moments that go to the verifiers, and the networks that `scan` and `watch` run."""

from collections.abc import Container

from vedette.events.kind_files import load_kinds
from vedette.events.kinds import MEASURED
from vedette.events.prompts import PromptScorer
from vedette.events.verifiers import KindVerifier, all_verifiers
from vedette.networks.runtime import Precision
from vedette.perception.encoder import ClipEncoder
from vedette.perception.moments import Moments
from vedette.perception.people.detector import Detector
from vedette.perception.pipeline import Perceivers
from vedette.perception.verification import Proposal

# Verifiers seldom lift a lower score to a threshold.
PROPOSAL_SCORE = 0.37


def default_perceivers(
    precision: Precision | None = None,
    tracker: Detector | None = None,
    people: bool = True,
    kinds: Container[str] = MEASURED,
) -> Perceivers:
    """Without `people`, no detector runs at all. Only `kinds` are proposed."""
    detector = tracker.name if tracker else None
    verifiers = [each(precision, detector) for each in wanted_verifiers(people)]
    return Perceivers(ClipEncoder(precision), tracker, BuiltInProposer(kinds), verifiers)


def wanted_verifiers(people: bool) -> list[type[KindVerifier]]:
    return [each for each in all_verifiers() if people or not each.needs_detector]


class BuiltInProposer:
    """It knows only the built-in kinds, so what is stored does not depend on a user's settings.

    `wanted` may change while it runs.
    """

    def __init__(self, wanted: Container[str] = MEASURED) -> None:
        self._kinds = [kind for kind in load_kinds() if kind.name in MEASURED]
        self._scorer, self._wanted = PromptScorer(self._kinds, fight_head=False), wanted

    def propose(self, moments: Moments) -> list[Proposal]:
        """What needs stillness is judged by a follow-up, which a possible fall also asks for."""
        wanted = {kind.name for kind in self._kinds if kind.name in self._wanted}
        later = frozenset(k.name for k in self._kinds if k.needs == "stillness") & wanted
        proposals = []
        for is_still, scores in zip(moments.are_still, self._scorer.unmasked(moments), strict=True):
            likely = [k for k, s in zip(self._kinds, scores, strict=True) if s >= PROPOSAL_SCORE]
            may_stay_down = any(kind.needs in ("going_down", "stillness") for kind in likely)
            now = (frozenset(kind.name for kind in likely) & wanted) - later
            proposals.append(
                Proposal(later) if is_still else Proposal(now, may_stay_down and bool(later))
            )
        return proposals
