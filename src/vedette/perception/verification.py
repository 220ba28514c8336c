"""Spend more on the few moments that may be incidents: verifiers give their opinions of them."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from vedette.core.boxes import Box
from vedette.networks.runtime import Network
from vedette.perception.moments import Moments
from vedette.video.picture import Picture

# Verifiers are asked in rounds, and the second sees only what is still likely after the first.
ROUNDS = 2

Kinds = frozenset[Any]  # Perception passes them on, and knows nothing of them.


@dataclass(frozen=True)
class MomentClip:
    """A moment's whole pictures and its box in them, with a picture from before and from after."""

    pictures: Sequence[Picture]
    box: Box
    earlier: Picture
    later: Picture


class Proposer(Protocol):
    def propose(self, moments: Moments, round_number: int) -> list[Kinds]:
        """The kinds that each moment may be, from that moment and the earlier rounds' opinions."""

    def needs_follow_up(self, moment: Moments) -> bool:
        """Whether its place should be seen again later."""


class Verifier(Protocol):
    """What the pipeline needs of a verifier; `vedette.events.verifiers` explains each step."""

    @property
    def round(self) -> int: ...

    def load(self) -> list[Network]: ...

    def questions(self, moment: Moments, kinds: Kinds) -> dict[str, Any]: ...

    def prepare(self, clip: MomentClip) -> Any: ...

    def submit(self, inputs: Any, kinds: list[Any]) -> list[Future[Any]]: ...

    def opinion(
        self, kind: Any, moment: Moments, inputs: Any, outputs: list[Future[Any]]
    ) -> Sequence[float]: ...


class Verification:
    """One moment on its way through the verifiers. It holds no whole picture, so many can wait."""

    def __init__(self, verifiers: Sequence[Verifier], clip: MomentClip) -> None:
        self._inputs = {verifier: verifier.prepare(clip) for verifier in verifiers}
        self._asked: list[tuple[Verifier, dict[str, Any], Any, list[Future[Any]]]] = []

    def start(self, moment: Moments, proposer: Proposer, round_number: int) -> None:
        """Ask this round's verifiers what the moment still lacks for the kinds that it may be."""
        if not self._inputs:
            return
        (kinds,) = proposer.propose(moment, round_number)
        for verifier, inputs in self._inputs.items():
            if verifier.round == round_number and (asked := verifier.questions(moment, kinds)):
                outputs = verifier.submit(inputs, list(asked.values()))
                self._asked.append((verifier, asked, inputs, outputs))
        self._inputs = {
            v: each for v, each in self._inputs.items() if kinds and v.round > round_number
        }

    def futures(self) -> list[Future[Any]]:
        return [future for *_, outputs in self._asked for future in outputs]

    def finish(self, moment: Moments) -> Moments:
        """Wait for the round's networks, and give the moment with their opinions too."""
        opinions = {
            name: np.array([verifier.opinion(kind, moment, inputs, outputs)], np.float32)
            for verifier, asked, inputs, outputs in self._asked
            for name, kind in asked.items()
        }
        self._asked = []
        return replace(moment, opinions={**moment.opinions, **opinions})
