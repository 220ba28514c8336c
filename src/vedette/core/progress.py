"""How long jobs tell an interface what they are doing."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar


@dataclass(frozen=True)
class Progress:
    """`done` and `total` share a unit, such as bytes or steps. A total of 0 is not yet known."""

    message: str
    done: float = 0
    total: float = 0


OnProgress = Callable[[Progress], None]
Item = TypeVar("Item")


def no_progress(progress: Progress) -> None:
    """For callers that show nothing."""


def reporting(
    items: Iterable[Item], message: str, total: int, on_progress: OnProgress
) -> Iterator[Item]:
    for done, item in enumerate(items, 1):
        on_progress(Progress(message, done, total))
        yield item
