"""See a place again a while after something happened there, even if nothing moves any more."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from vedette.core.boxes import Box, box_around
from vedette.perception.change import Change
from vedette.perception.encoder import ClipEncoder
from vedette.perception.moments import PendingMoment, start_moment
from vedette.perception.motion import Flow
from vedette.perception.regions import Region
from vedette.perception.verification import MomentClip
from vedette.video.picture import Picture, cut_box

FOLLOW_UP_S = 10.0


@dataclass(frozen=True)
class Place:
    """Where and when a moment ended, and how much each pixel of the picture changed in it."""

    time_s: float
    box: Box
    energy: Change


class FollowUps:
    """Takes one timeline's places in order, and makes a still moment of each when it is due."""

    def __init__(self, encoder: ClipEncoder) -> None:
        self._encoder = encoder
        self._places: list[Place] = []

    def add(self, place: Place) -> None:
        self._places.append(place)

    def due(self, picture: Picture, time_s: float) -> Iterator[tuple[PendingMoment, MomentClip]]:
        """Places that overlap are seen together."""
        while self._places and (first := self._places[0]).time_s + FOLLOW_UP_S <= time_s:
            there = [each for each in self._places if each.box.overlaps(first.box)]
            self._places = [each for each in self._places if not each.box.overlaps(first.box)]
            box = box_around(each.box for each in there)
            energy = np.sum([p.energy for p in there if p.energy.shape == first.energy.shape], 0)
            region = Region(box, cut_box(energy, box))
            vector = self._encoder.submit([picture], region)
            moment = start_moment([picture], (first.time_s, time_s), region, Flow(), vector)
            moment.cues["still"] = 1
            yield moment, MomentClip([picture], box, energy)

    def next_file(self, runs_on_after_s: float | None) -> None:
        if runs_on_after_s is None:
            self._places = []
        else:
            self._places = [replace(p, time_s=p.time_s - runs_on_after_s) for p in self._places]
