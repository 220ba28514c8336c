"""Verifiers are dear steps that see only proposals. Each file here holds one, as VERIFIER."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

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

    name: str
    version: ClassVar[int]
    fields: ClassVar[tuple[str, ...]]
    needs_detector: ClassVar[bool] = False  # It is then left out with --no-people.

    def __init__(self, precision: Precision | None = None, detector: str | None = None) -> None:
        self.precision, self.detector = precision, detector

    def load(self) -> list[Network]:
        """Its networks, so that `watch` can have them ready before the first incident."""
        return []

    def concerns(self, kinds: frozenset[str]) -> bool:
        """Whether to ask it about a moment that may be one of these kinds."""
        return bool(kinds)

    @abstractmethod
    def prepare(self, clip: MomentClip) -> Any:
        """Cut out its inputs. This runs for every moment, so it must be cheap and keep little."""

    def submit(self, inputs: Any) -> list[Future[Any]]:
        """Start its networks. This runs only for proposals."""
        return []

    @abstractmethod
    def opinion(self, moment: Moments, inputs: Any, outputs: list[Future[Any]]) -> Sequence[float]:
        """One number for each field, from the futures that `submit` gave."""

    @staticmethod
    @abstractmethod
    def evidence(kind: Kind, opinions: Opinions) -> NDArray[np.floating] | float:
        """What the opinions add to each moment's evidence for a kind. Not a number counts as 0."""

    @classmethod
    def opinions_of(cls, moments: Moments) -> Opinions | None:
        """None if it has said nothing about any of these moments."""
        values = moments.opinions.get(cls.name)
        if values is None or values.shape[1] != len(cls.fields):
            return None
        return dict(zip(cls.fields, values.T, strict=True))


@cache
def all_verifiers() -> tuple[type[KindVerifier], ...]:
    modules = (import_module(f"{__name__}.{each.name}") for each in iter_modules(__path__))
    return tuple(module.VERIFIER for module in modules)
