"""Ask the detector who is there around a proposal, and how far and how fast they go down."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from functools import cached_property
from typing import Any

import numpy as np

from vedette.core.boxes import Box
from vedette.events.cues import Cue
from vedette.events.figures import View, descent, lowest_shape, share_cut_off
from vedette.events.kinds import Kind
from vedette.events.verifiers import KindVerifier, Opinions
from vedette.networks.runtime import Network
from vedette.perception.moments import Moments
from vedette.perception.people.detector import Detector, PendingDetections
from vedette.perception.verification import MomentClip

MARGIN, DETECTOR_SIZE = 0.25, (320, 320)
# What is neither for nor against a fall, in the person's own heights, and in heights a second.
USUAL_DROP, USUAL_SPEED, FULL_SPEED = 0.3, 0.4, 0.5
UPRIGHT_SHAPE = 1.8
# What it costs when the detector finds nothing of what a kind needs. It can miss, so is no veto.
DOUBT = 2.0


class Bodies(KindVerifier):
    """`person` and `vehicle` say how sure the detector is of any, in any of five pictures.

    `events/figures.py` explains the other fields.
    """

    name, version = "bodies", 1
    fields = ("person", "vehicle", "cut_off", "shape", "drop", "speed")
    needs_detector = True

    def load(self) -> list[Network]:
        return [self._detector.load()]

    @staticmethod
    def concerns(kind: Kind) -> bool:
        return kind.needs != "nothing"

    def prepare(self, clip: MomentClip) -> Any:
        view, own = clip.box.grown(MARGIN), clip.pictures
        shown = clip.earlier, own[0], own[len(own) // 2], own[-1], clip.later
        cut = {picture: self._detector.prepare(picture, view) for picture in dict.fromkeys(shown)}
        return [cut[picture] for picture in shown], [p.time_s for p in shown], own[0].aspect

    def submit(self, inputs: Any, kinds: list[Kind]) -> list[Future[Any]]:
        distinct = {id(each): each for each in inputs[0]}
        started = {key: self._detector.start(each).rows for key, each in distinct.items()}
        return [started[id(each)] for each in inputs[0]]

    def opinion(
        self, kind: Kind, moment: Moments, inputs: Any, outputs: list[Future[Any]]
    ) -> Sequence[float]:
        given, times_s, aspect = inputs
        seen = [
            PendingDetections(rows, each.view, each.filled).result(whole_only=False)
            for each, rows in zip(given, outputs, strict=True)
        ]
        sureness = (
            max((each.score for found in seen for each in found if each.label == label), default=0)
            for label in ("person", "vehicle")
        )
        view = View(given[0].view, Box(*moment.moved_boxes[0].tolist()), aspect)
        shape = lowest_shape(view, seen[-1])
        return *sureness, share_cut_off(view, seen[1:-1]), shape, *descent(view, seen, times_s)

    @staticmethod
    def cues(kind: Kind, opinions: Opinions) -> Iterator[Cue]:
        if kind.needs == "two_vehicles":
            yield Cue("no vehicle", _lack(opinions["vehicle"]), -DOUBT, "no vehicle is seen there")
        elif kind.needs == "stillness":  # The detector often misses someone lying.
            stands = np.sign(opinions["shape"] - UPRIGHT_SHAPE).clip(min=0)
            yield Cue("upright", stands, -DOUBT, "someone stands there")
        else:
            yield Cue("nobody", _lack(opinions["person"]), -DOUBT, "nobody is seen there")
        if kind.needs == "two_people":  # Arms that move over a desk look like wrestling.
            yield Cue("cut off", opinions["cut_off"], -2.5, "only parts of people are in view")
        elif kind.needs == "going_down":
            drop = opinions["drop"] - USUAL_DROP
            speed = opinions["speed"].clip(max=FULL_SPEED) - USUAL_SPEED
            yield Cue("speed of drop", speed, 0.9, "they went down fast", limits=(-1, 0.05))
            yield Cue("drop", drop, 1.4, "they stay low", "they stay upright", (-0.2, 0.1))

    @cached_property
    def _detector(self) -> Detector:
        return Detector(self.detector, self.precision, DETECTOR_SIZE)


def _lack(sureness: Any) -> Any:
    return (1 - 2 * sureness).clip(min=0)


VERIFIER = Bodies
