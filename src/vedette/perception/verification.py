"""Spend more on the few moments that may be incidents: verifiers give their opinions of them."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from vedette.core.boxes import Box
from vedette.networks.runtime import Network
from vedette.perception.change import Change
from vedette.perception.moments import Moments
from vedette.video.picture import Picture


@dataclass(frozen=True)
class MomentClip:
    """A moment's whole pictures, its box in them, and how much each pixel changed."""

    pictures: Sequence[Picture]
    box: Box
    energy: Change


@dataclass(frozen=True)
class Proposal:
    """The kinds that a moment may be, and whether its place should be seen again later."""

    kinds: frozenset[str]
    needs_follow_up: bool = False


class Proposer(Protocol):
    def propose(self, moments: Moments) -> list[Proposal]:
        """One for each moment, from that moment alone."""


class Verifier(Protocol):
    """What the pipeline needs of a verifier; `vedette.events.verifiers` explains each step."""

    name: str

    def load(self) -> list[Network]: ...

    def concerns(self, kinds: frozenset[str]) -> bool: ...

    def prepare(self, clip: MomentClip) -> Any: ...

    def submit(self, inputs: Any) -> list[Future[Any]]: ...

    def opinion(
        self, moment: Moments, inputs: Any, outputs: list[Future[Any]]
    ) -> Sequence[float]: ...


class Verification:
    """One moment on its way through the verifiers. It holds no whole picture, so many can wait."""

    def __init__(self, verifiers: Sequence[Verifier], clip: MomentClip) -> None:
        self._inputs = {verifier: verifier.prepare(clip) for verifier in verifiers}
        self._outputs: dict[Verifier, list[Future[Any]]] = {}

    def start(self, proposal: Proposal) -> None:
        """Ask the verifiers that have something to say about the proposed kinds."""
        self._inputs = {v: each for v, each in self._inputs.items() if v.concerns(proposal.kinds)}
        self._outputs = {verifier: verifier.submit(each) for verifier, each in self._inputs.items()}

    def futures(self) -> list[Future[Any]]:
        return [future for outputs in self._outputs.values() for future in outputs]

    def result(self, moment: Moments) -> Moments:
        """Wait for the networks, and give the moment with its opinions."""
        opinions = {
            verifier.name: np.array(
                [verifier.opinion(moment, self._inputs[verifier], outputs)], np.float32
            )
            for verifier, outputs in self._outputs.items()
        }
        return replace(moment, opinions=opinions)
