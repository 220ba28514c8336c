"""Spend more on the few moments that may be incidents: a wider view, and who is there.

Where someone may have gone down, look once more a while later, even if nothing moves.
"""

from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import Box, box_around
from vedette.perception.change import Change
from vedette.perception.cues import VIEWED_KINDS, who_is_there
from vedette.perception.encoder import ClipEncoder, Vectors, clip_inputs
from vedette.perception.moments import Moments, PendingMoment, start_moment
from vedette.perception.motion import Flow
from vedette.perception.people.detector import Detector, DetectorInput, PendingDetections
from vedette.perception.regions import Region
from vedette.video.picture import Picture, Pixels, cut_box

WIDER = 0.3
DETECTOR_SIZE = (320, 320)
DOWN_S = 10.0


class Judge(Protocol):
    def suspects(self, moment: Moments) -> set[str]:
        """The kinds that it may be, or in the case of `person_down` become."""

    def evidence_gained(self, moment: Moments, wider: Vectors) -> NDArray[np.float32]: ...


@dataclass(frozen=True)
class Glimpse:
    """A moment, with all that a second look would need. It holds no whole picture."""

    moment: PendingMoment
    region: Region
    energy: Change
    aspect: float
    wider: tuple[Pixels, NDArray[np.int64]]
    ends: list[DetectorInput]


@dataclass(frozen=True)
class CheckedMoment:
    first: Moments
    thumbnail: bytes
    aspect: float
    wider: Future[Vectors] | None = None
    ends: tuple[PendingDetections, ...] = ()

    def futures(self) -> list[Future[Any]]:
        return [future for future in (self.wider, *(each.rows for each in self.ends)) if future]


class SecondLook:
    """Takes one timeline's moments in order. Without a `detector`, it asks only the encoder."""

    def __init__(self, encoder: ClipEncoder, detector: Detector | None, judge: Judge) -> None:
        self._encoder, self._detector, self._judge = encoder, detector, judge
        self._watched: list[tuple[float, Glimpse]] = []

    def glimpse(
        self, moment: PendingMoment, pictures: list[Picture], region: Region, energy: Change
    ) -> Glimpse:
        view, ends = region.box.grown(WIDER), dict.fromkeys([pictures[0], pictures[-1]])
        wider = clip_inputs(pictures, Region(view, cut_box(energy, view)))
        inputs = [self._detector.prepare(p, view) for p in ends] if self._detector else []
        return Glimpse(moment, region, energy, pictures[0].aspect, wider, inputs)

    def check(self, glimpse: Glimpse) -> CheckedMoment:
        """It waits for the moment's own vector, and starts the rest."""
        first = glimpse.moment.result()
        checked = CheckedMoment(first, glimpse.moment.thumbnail, glimpse.aspect)
        kinds = {"person_down"} if first.are_still[0] else self._judge.suspects(first)
        if "person_down" in kinds and not first.are_still[0]:
            self._watched.append((float(first.facts["end_s"][0]), glimpse))
            kinds.remove("person_down")
        if kinds & set(VIEWED_KINDS):
            checked = replace(checked, wider=self._encoder.load().submit(*glimpse.wider))
        if kinds and self._detector:
            checked = replace(checked, ends=tuple(map(self._detector.start, glimpse.ends)))
        return checked

    def look_again(self, picture: Picture, time_s: float) -> Iterator[CheckedMoment]:
        while self._watched and self._watched[0][0] + DOWN_S <= time_s:
            since_s, first = self._watched[0]
            there = [
                each for _, each in self._watched if each.region.box.overlaps(first.region.box)
            ]
            self._watched = [
                (t, each) for t, each in self._watched if not any(each is g for g in there)
            ]
            box = box_around(each.region.box for each in there)
            energy = np.sum(
                [g.energy for g in there if g.energy.shape == first.energy.shape], axis=0
            )
            region = Region(box, cut_box(energy, box))
            vector = self._encoder.submit([picture], region)
            moment = start_moment([picture], (since_s, time_s), region, Flow(), vector)
            moment.cues["still"] = 1
            yield self.check(self.glimpse(moment, [picture], region, energy))

    def result(self, checked: CheckedMoment) -> Moments:
        moment = checked.first
        if checked.wider:
            moment.cues["wider"] = self._judge.evidence_gained(moment, checked.wider.result())
        if checked.ends:
            box, looks = (
                Box(*moment.facts["box"][0].tolist()),
                [each.result(whole_only=False) for each in checked.ends],
            )
            for name, value in who_is_there(
                box, checked.ends[0].view, looks, checked.aspect
            ).items():
                moment.cues[name] = value
        return moment

    def next_file(self, runs_on_after_s: float | None) -> None:
        if runs_on_after_s is None:
            self._watched = []
        else:
            self._watched = [(time_s - runs_on_after_s, each) for time_s, each in self._watched]
