"""See a place again a while after something happened there, even if nothing moves any more."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vedette.core.boxes import Box, box_around
from vedette.perception.change import Change
from vedette.perception.encoder import ClipEncoder
from vedette.perception.moments import PendingMoment, start_moment
from vedette.perception.motion import Flow
from vedette.perception.regions import Region
from vedette.perception.verification import MomentClip
from vedette.video.picture import Picture, cut_box

# A place is often due exactly at a watermark, and rounding must not put it off to the next.
ROUNDING_S = 1e-6


@dataclass(frozen=True)
class FollowUpSettings:
    """When a place is seen again."""

    after_s: float = 10.0  # From the end of the moment that asked for it.


@dataclass(frozen=True)
class Place:
    """Where and when a moment ended, and how much each pixel of the picture changed in it."""

    time_s: float
    box: Box
    energy: Change


class FollowUps:
    """Keeps the places of one timeline until they are due. Times are in timeline seconds."""

    def __init__(self, settings: FollowUpSettings) -> None:
        self._settings = settings
        self._places: list[Place] = []

    def add(self, place: Place) -> None:
        """Keep a place, which must be no earlier than those before it."""
        self._places.append(place)

    def due(self, time_s: float) -> Iterator[Place]:
        """Give up the places that are due, each joined with all those that it overlaps."""
        latest_s = time_s - self._settings.after_s + ROUNDING_S
        while self._places and (first := self._places[0]).time_s <= latest_s:
            there = [each for each in self._places if each.box.overlaps(first.box)]
            self._places = [each for each in self._places if not each.box.overlaps(first.box)]
            energy = np.sum([p.energy for p in there if p.energy.shape == first.energy.shape], 0)
            yield Place(first.time_s, box_around(each.box for each in there), energy)


def start_follow_up(
    encoder: ClipEncoder, place: Place, picture: Picture, time_s: float
) -> tuple[PendingMoment, MomentClip]:
    """Start a still moment that shows the place in `picture`, and lasts until `time_s`."""
    region = Region(place.box, cut_box(place.energy, place.box))
    vector = encoder.submit([picture], region)
    moment = start_moment([picture], (place.time_s, time_s), region, Flow(), vector)
    moment.cues["still"] = 1
    return moment, MomentClip([picture], place.box, picture, picture)
