"""How long jobs tell an interface what they are doing."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Progress:
    """`done` and `total` share a unit, such as bytes or steps. A total of 0 is not yet known."""

    message: str
    done: float = 0
    total: float = 0


OnProgress = Callable[[Progress], None]


def no_progress(progress: Progress) -> None:
    """For callers that show nothing."""
