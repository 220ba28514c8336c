"""Kinds of incident, described in plain words or by a rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from vedette.events.rules import Rule

MotionCue = Literal["any", "erratic", "downward", "struggling", "stopping"]
Need = Literal["nothing", "two_people", "two_vehicles", "going_down", "stillness"]

UNUSUAL = "unusual"
EXAMPLES = "examples"  # Stands for the model of a kind that marked spans make.
MEASURED = ("fight", "fall", "crash", "person_down")
DEFAULT_THRESHOLD = 0.6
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

    @property
    def pause_s(self) -> float:
        """Moments that are no further apart are one incident."""
        return STILL_PAUSE_S if self.needs == "stillness" else PAUSE_S


def described_kinds(known: Sequence[Kind]) -> list[Kind]:
    """The kinds that sentences describe."""
    return [kind for kind in known if kind.looks_like]
