"""Verifiers are dear steps that see only proposals. Each file here holds one, as VERIFIER."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from vedette.events.cues import Cue
from vedette.events.kinds import Kind
from vedette.networks.runtime import Network, Precision
from vedette.perception.moments import Moments
from vedette.perception.verification import MomentClip

# One column for each of a verifier's fields. It is not a number where the verifier was not asked.
Opinions = dict[str, NDArray[np.float32]]


class KindVerifier(ABC):
    """An opinion is one number for each of `fields`, stored under `name` and `version`.

    Raise `version` when the opinions would come out differently, and `scan` makes them again.
    Until then the old ones count, so take a new `name` if the fields change their meaning.
    """

    name: ClassVar[str]
    version: ClassVar[int]
    fields: ClassVar[tuple[str, ...]]
    round: ClassVar[int] = 1  # Round 0 sees every proposal, and round 1 what is likely after it.
    needs_detector: ClassVar[bool] = False  # It is then left out with --no-people.

    def __init__(self, precision: Precision | None = None, detector: str | None = None) -> None:
        self.precision, self.detector = precision, detector

    def load(self) -> list[Network]:
        """Its networks, so that `watch` can have them ready before the first incident."""
        return []

    @staticmethod  # noqa: B027
    def learn(kinds: Sequence[Kind]) -> None:
        """Get ready for these kinds, for the same reason."""

    @staticmethod
    def concerns(kind: Kind) -> bool:
        """Whether it has anything to say about this kind."""
        return True

    @classmethod
    def name_for(cls, kind: Kind) -> str:
        """If its opinion differs from kind to kind, a space and a word for the kind must follow."""
        return cls.name

    @abstractmethod
    def prepare(self, clip: MomentClip) -> Any:
        """Cut out its inputs. This runs for every moment, so it must be cheap and keep little."""

    def submit(self, inputs: Any, kinds: list[Kind]) -> list[Future[Any]]:
        """Start its networks. This runs only for proposals."""
        return []

    @abstractmethod
    def opinion(
        self, kind: Kind, moment: Moments, inputs: Any, outputs: list[Future[Any]]
    ) -> Sequence[float]:
        """One number for each field, from the futures that `submit` gave."""

    @staticmethod
    @abstractmethod
    def cues(kind: Kind, opinions: Opinions) -> Iterable[Cue]:
        """What the opinions say for and against a kind."""

    def questions(self, moment: Moments, kinds: frozenset[Kind]) -> dict[str, Kind]:
        """The opinions that one moment lacks for these kinds: each one's name, and a kind."""
        return {
            self.name_for(kind): kind
            for kind in sorted(kinds, key=repr)
            if self.concerns(kind) and np.isnan([*self.opinions_of(kind, moment).values()]).all()
        }

    @classmethod
    def opinions_of(cls, kind: Kind, moments: Moments) -> Opinions:
        values = moments.opinions.get(cls.name_for(kind))
        if values is None or values.shape[1] != len(cls.fields):
            values = np.full((len(moments), len(cls.fields)), np.nan, np.float32)
        return dict(zip(cls.fields, values.T, strict=True))


@cache
def all_verifiers() -> tuple[type[KindVerifier], ...]:
    modules = (import_module(f"{__name__}.{each.name}") for each in iter_modules(__path__))
    return tuple(module.VERIFIER for module in modules)
