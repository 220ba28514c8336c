"""What is known of a moment beyond its facts and its vector. What was not measured is NaN."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import Box, shared_areas
from vedette.perception.people.detector import LABELS, Detection, Label

# The kinds for which a wider view is compared with the first.
VIEWED_KINDS = ("fight", "fall", "person_down")
# Archives store these rows as they are, so a change here needs a migration.
CUES = np.dtype(
    [
        ("moved", "<f4", 4),  # The box that holds most of its motion.
        ("ragged", "<f4"),
        ("slowing", "<f4"),
        ("still", "<f4"),  # 1 for a later look at a place where someone may have gone down.
        ("wider", "<f4", len(VIEWED_KINDS)),  # How much more evidence the wider view gave.
        # How sure the detector is of each, from 0 to 1.
        ("person", "<f4"),  # Someone from the head down at the start, or anyone at the end.
        ("two_people", "<f4"),
        ("two_vehicles", "<f4"),
        ("upright", "<f4"),  # 1 if everyone who stood at the start still does.
    ]
)
MIN_SHARED, CLOSE_HEIGHTS = 0.3, 0.3
SURE, UPRIGHT_SHAPE, KEPT_HEIGHT = 0.7, 1.2, 0.7

Cues = NDArray[np.void]


def unknown_cues(count: int) -> Cues:
    return np.full((count, CUES.itemsize // 4), np.nan, "<f4").view(CUES)[:, 0]


def who_is_there(
    box: Box, view: Box, looks: Sequence[list[Detection]], aspect: float
) -> dict[str, float]:
    """From what the detector saw in `view` at a moment's start and at its end."""
    people, vehicles = ([_inside(box, found, label) for found in looks] for label in LABELS)
    # Feet that pass through a small region move as a body does in a large one.
    whole = [p for p in people[0] if not view.top or p.box.top > view.top + 0.02 * view.height]
    return {
        "person": max((each.score for each in whole + people[-1]), default=0.0),
        "two_people": max(_closest_pair(found, aspect) for found in people),
        "two_vehicles": max(_closest_pair(found, aspect) for found in vehicles),
        "upright": float(_all_still_stand(people[0], people[-1], aspect)),
    }


def _inside(box: Box, found: list[Detection], label: Label) -> list[Detection]:
    def shared(a: Box, b: Box) -> float:
        return shared_areas(np.array(a), np.array(b), of_first=True).item()

    return [
        d
        for d in found
        if d.label == label and max(shared(d.box, box), shared(box, d.box)) > MIN_SHARED
    ]


def _closest_pair(found: list[Detection], aspect: float) -> float:
    def are_close(a: Box, b: Box) -> bool:
        across = (max(a.left, b.left) - min(a.right, b.right)) * aspect
        down = max(a.top, b.top) - min(a.bottom, b.bottom)
        return max(across, down) < CLOSE_HEIGHTS * max(a.height, b.height)

    pairs = combinations(found, 2)
    return max((min(a.score, b.score) for a, b in pairs if are_close(a.box, b.box)), default=0.0)


def _all_still_stand(first: list[Detection], last: list[Detection], aspect: float) -> bool:
    """The detector often misses someone on the floor, so this asks who is not."""
    before, after = ([each.box for each in found if each.score > SURE] for found in (first, last))
    least = KEPT_HEIGHT * max((box.height for box in before), default=0)
    stood, stand = (
        sum(box.height > max(least, UPRIGHT_SHAPE * box.width * aspect) for box in boxes)
        for boxes in (before, after)
    )
    return stand >= max(stood, 1)
