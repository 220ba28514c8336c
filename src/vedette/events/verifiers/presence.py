"""Ask the detector who is there at a proposal's start and end, and doubt a kind without them."""

from collections.abc import Sequence
from concurrent.futures import Future
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import Box, shared_areas
from vedette.events.kinds import Kind
from vedette.events.verifiers import KindVerifier, Opinions
from vedette.networks.runtime import Network
from vedette.perception.moments import Moments
from vedette.perception.people.detector import LABELS, Detection, Detector, Label, PendingDetections
from vedette.perception.verification import MomentClip

MARGIN, DETECTOR_SIZE = 0.3, (320, 320)
MIN_SHARED, CLOSE_HEIGHTS = 0.3, 0.3
SURE, UPRIGHT_SHAPE, KEPT_HEIGHT = 0.7, 1.2, 0.7
# What it costs when the detector does not find what a kind needs. It can miss, so this is no veto.
DOUBT = 2.0


class Presence(KindVerifier):
    """Each field says how sure the detector is, from 0 to 1.

    `person` is someone from the head down at the start, or anyone at the end. `upright` is 1 if
    everyone who stood at the start still does.
    """

    name, version = "presence", 1
    fields = ("person", "two_people", "two_vehicles", "upright")
    needs_detector = True

    def load(self) -> list[Network]:
        return [self._detector.load()]

    def prepare(self, clip: MomentClip) -> Any:
        view, ends = clip.box.grown(MARGIN), dict.fromkeys([clip.pictures[0], clip.pictures[-1]])
        return [self._detector.prepare(picture, view) for picture in ends], clip.pictures[0].aspect

    def submit(self, inputs: Any) -> list[Future[Any]]:
        return [self._detector.start(each).rows for each in inputs[0]]

    def opinion(self, moment: Moments, inputs: Any, outputs: list[Future[Any]]) -> Sequence[float]:
        ends, aspect = inputs
        seen = [
            PendingDetections(rows, end.view, end.filled).result(whole_only=False)
            for end, rows in zip(ends, outputs, strict=True)
        ]
        found = who_is_there(Box(*moment.facts["box"][0].tolist()), ends[0].view, seen, aspect)
        return [found[name] for name in self.fields]

    @staticmethod
    def evidence(kind: Kind, opinions: Opinions) -> NDArray[np.floating] | float:
        if kind.needs in ("two_people", "two_vehicles"):
            return DOUBT * (opinions[kind.needs] - 1)
        is_nobody_down = np.maximum(1 - 2 * opinions["person"], opinions["upright"])
        if kind.needs == "going_down":
            return -DOUBT * is_nobody_down
        # The detector often misses someone lying, so only a find counts.
        return DOUBT * (1 - is_nobody_down) if kind.needs == "stillness" else 0.0

    @cached_property
    def _detector(self) -> Detector:
        return Detector(self.detector, self.precision, DETECTOR_SIZE)


def who_is_there(
    box: Box, view: Box, ends: Sequence[list[Detection]], aspect: float
) -> dict[str, float]:
    """From what the detector saw in `view` at a moment's start and at its end."""
    people, vehicles = ([_inside(box, found, label) for found in ends] for label in LABELS)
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


VERIFIER = Presence
