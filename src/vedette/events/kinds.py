"""Kinds of incident, described in plain words or by a rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from vedette.events.rules import Rule

MotionCue = Literal["any", "erratic", "downward", "struggling", "stopping"]
Need = Literal["nothing", "person", "two_people", "two_vehicles", "going_down", "stillness"]

UNUSUAL = "unusual"
EXAMPLES = "examples"  # Stands for the model of a kind that marked spans make.
MEASURED = ("fight", "fall", "person_down", "fire", "crash")
DEFAULT_THRESHOLD, MARKED_THRESHOLD, DEFAULT_MIDPOINT = 0.6, 0.5, 4.0
# A fight can score low for a window or two, and someone who is down is looked at only now and then.
PAUSE_S, STILL_PAUSE_S = 2.0, 60.0


@dataclass(frozen=True)
class Kind:
    """`unlike` holds ordinary life too. `measured` says whether the docs give its accuracy."""

    name: str
    looks_like: tuple[str, ...]
    unlike: tuple[str, ...]
    motion: MotionCue
    threshold: float
    measured: bool
    model: str | None = None  # The trained model that scores it, if it is not described in words.
    needs: Need = "nothing"
    alerts: bool = True  # Otherwise it is only ranked for review.
    rule: "Rule | None" = None  # It finds the kind in tracks, and no moment is scored.
    pictured: tuple[str, ...] = ()  # What a still of it shows, if that is not `looks_like`.
    midpoint: float = DEFAULT_MIDPOINT  # The evidence that scores 0.5.
    learns: bool = False  # Whether a camera may learn that such sights are ordinary there.
    joins: bool = True  # Whether its alert may be told as one incident with another kind's.

    @property
    def pause_s(self) -> float:
        """Moments that are no further apart are one incident."""
        return STILL_PAUSE_S if self.needs == "stillness" else PAUSE_S

    @property
    def why(self) -> str:
        """What is said of every incident of a kind that is not described in words."""
        if self.rule:
            return self.rule.why
        if self.model == EXAMPLES:
            return f"It looks like the spans that were marked as {self.name}."
        if self.model:
            return f"To the trained model {self.model}, it looks like {self.name}."
        return "It looks or moves unlike what this camera usually sees."


def described_kinds(known: Sequence[Kind]) -> list[Kind]:
    """The kinds that sentences describe."""
    return [kind for kind in known if kind.looks_like]


def marked_kind(name: str, threshold: float = MARKED_THRESHOLD, alerts: bool = False) -> Kind:
    """A kind that marked spans make. A few examples make a weak one, so it is only ranked."""
    return Kind(name, (), (), "any", threshold, False, EXAMPLES, alerts=alerts)
