"""Measure the people that a detector found in a few pictures of one place."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vedette.core.boxes import Box, shared_areas
from vedette.perception.people.detector import Detection

SURE, LIKELY = 0.7, 0.5
MIN_SHARED, EDGE = 0.2, 0.02
# The detector often loses someone on the floor, so whoever vanishes has probably gone this low.
VANISHED_DROP, MAX_DROP = 0.7, 0.6
MIN_STEP_S = 0.5

Seen = Sequence[Sequence[Detection]]  # What was found in each picture, in order.


@dataclass(frozen=True)
class View:
    """The detector saw `box`, of a picture with this `aspect`. Most motion was within `moved`."""

    box: Box
    moved: Box
    aspect: float

    def people(self, found: Sequence[Detection], least_score: float) -> list[Box]:
        """Those who are where it moved."""
        boxes = [d.box for d in found if d.label == "person" and d.score > least_score]
        return [b for b in boxes if max(_share(b, self.moved), _share(self.moved, b)) > MIN_SHARED]

    def cut_sides(self, person: Box) -> list[bool]:
        """Left, top, right and bottom: whether the view ends there and the picture goes on."""
        sides, size = np.array(self.box), np.tile([self.box.width, self.box.height], 2)
        return list((sides > 0) & (sides < 1) & (np.abs(sides - person) < EDGE * size))


class Descent(NamedTuple):
    """In a person's own height before it, so perspective and distance do not matter.

    Either is not a number if nobody was seen for it.
    """

    drop: float = np.nan  # How far below its start the top of their box stays at the end.
    speed: float = np.nan  # The most that it dropped in a second.


def descent(view: View, seen: Seen, times_s: Sequence[float]) -> Descent:
    """Follow everyone in the first three pictures, and give the likeliest to have fallen."""
    candidates = []
    for first in range(3):
        for start in view.people(seen[first], SURE):
            drops = np.r_[np.zeros(first + 1), _drops(view, start, seen[first + 1 :])]
            drop = np.nan if np.isnan(drops[-2:]).all() else np.nanmin(drops[-2:])
            steps = np.diff(np.nan_to_num(drops, nan=VANISHED_DROP))
            # Times start anew in each file, and the pictures are about a second apart.
            steps_s = np.where(np.diff(times_s) < 0, 1, np.diff(times_s)).clip(min=MIN_STEP_S)
            # Someone large and whole is a surer measure than a bystander or a pair of legs.
            trust = start.height / view.box.height - view.cut_sides(start)[1]
            rank = np.nan_to_num(drop, nan=MAX_DROP / 2) + 0.3 * trust
            candidates.append((rank, np.minimum(drop, MAX_DROP), (steps / steps_s).max(initial=0)))
    return Descent(*max(candidates, key=lambda each: each[0])[1:]) if candidates else Descent()


def _drops(view: View, start: Box, later: Seen) -> list[float]:
    """Walking towards the camera also lowers the top of a box, but does not shrink it."""
    drops, last = [], start
    for found in later:
        if not (people := view.people(found, LIKELY)):
            drops.append(np.nan)
            continue
        boxes = np.array(people)
        aside = np.abs(boxes[:, ::2].mean(axis=1) - np.mean(last[::2])) * view.aspect / start.height
        last = people[(shared_areas(np.array(last), boxes)[0] - aside / 2).argmax()]
        drops.append(max(min(last.top - start.top, start.height - last.height) / start.height, 0))
    return drops


def share_cut_off(view: View, seen: Seen) -> float:
    """The share of the people who reach out of the view on two sides or more."""
    people = [each for found in seen for each in view.people(found, SURE)]
    return sum(sum(view.cut_sides(each)) >= 2 for each in people) / max(len(people), 1)


def lowest_shape(view: View, found: Sequence[Detection]) -> float:
    """Height over width of whoever is least upright; not a number if nobody is there."""
    shapes = (each.height / (each.width * view.aspect) for each in view.people(found, SURE))
    return min(shapes, default=np.nan)


def _share(part: Box, within: Box) -> float:
    return shared_areas(np.array(part), np.array(within), of_first=True).item()
