"""Choose the moments that go to the verifiers, and the networks that `scan` and `watch` run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from vedette.events.kind_files import load_kinds
from vedette.events.kinds import Kind, described_kinds
from vedette.events.prompts import DEFAULT_PROMPT_SETTINGS, PromptScorer, PromptSettings
from vedette.events.verifiers import KindVerifier, all_verifiers
from vedette.networks.runtime import Precision
from vedette.perception.encoder import ClipEncoder
from vedette.perception.moments import Moments
from vedette.perception.people.detector import Detector
from vedette.perception.pipeline import Perceivers

# From this evidence for a fall or for someone lying, the place is seen again later.
FOLLOW_UP_EVIDENCE = 2.5


def default_perceivers(
    precision: Precision | None = None,
    tracker: Detector | None = None,
    people: bool = True,
    proposer: "KindProposer | None" = None,
) -> Perceivers:
    """Without `people`, no detector runs at all. The built-in kinds are proposed, unless given."""
    detector = tracker.name if tracker else None
    verifiers = [each(precision, detector) for each in wanted_verifiers(people)]
    return Perceivers(ClipEncoder(precision), tracker, proposer or KindProposer(), verifiers)


def wanted_verifiers(people: bool) -> list[type[KindVerifier]]:
    return [each for each in all_verifiers() if people or not each.needs_detector]


class KindProposer:
    """Proposes the built-in kinds and the user's `own`, unless it is told to `look_for` others."""

    def __init__(
        self, own: Sequence[Kind] = (), settings: PromptSettings = DEFAULT_PROMPT_SETTINGS
    ) -> None:
        self._settings = settings
        self.look_for([*load_kinds(), *own])

    def look_for(self, kinds: Sequence[Kind]) -> None:
        """From now on. This may be called while it runs."""
        # What only says whether a kind alerts has no bearing on what is verified.
        plain = (replace(k, threshold=1, alerts=True, joins=True) for k in described_kinds(kinds))
        self._scorer = PromptScorer(list(dict.fromkeys(plain)), self._settings)

    @property
    def kinds(self) -> Sequence[Kind]:
        return self._scorer.kinds

    def load(self) -> None:
        """Have every sentence embedded now, and not while the first incident waits."""
        for verifier in all_verifiers():
            verifier.learn(self.kinds)
        _going_down().load()

    def propose(self, moments: Moments, round_number: int) -> list[frozenset[Kind]]:
        proposed: list[set[Kind]] = [set() for _ in range(len(moments))]
        for kind, weighed in self._scorer.weigh(moments, round_number) if self.kinds else ():
            for row in np.flatnonzero(weighed.proposed[round_number]).tolist():
                proposed[row].add(kind)
        return list(map(frozenset, proposed))

    def needs_follow_up(self, moment: Moments) -> bool:
        """It goes by the built-in kinds, so which moments exist does not depend on a user's."""
        if moment.are_still[0] or all(kind.needs != "stillness" for kind in self.kinds):
            return False
        weighed = _going_down().weigh(moment, rounds=0)
        return any(each.evidence[0] >= FOLLOW_UP_EVIDENCE for _, each in weighed)


@cache
def _going_down() -> PromptScorer:
    return PromptScorer([k for k in load_kinds() if k.needs in ("going_down", "stillness")])
