"""Spend the networks by how things move: least on steady travel, and most on agitation."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from typing import NamedTuple

import numpy as np

from vedette.core.boxes import shared_areas
from vedette.perception.encoder import ClipEncoder, Vectors
from vedette.perception.motion import Flow, measure_motion
from vedette.perception.regions import Region, find_regions
from vedette.perception.windows import Window

# Raise this with any change to which moments are encoded, so that cached features are made again.
PACE = 2
STILL_SPEED = 0.04  # Below this a region only flickers; the strongest one is still encoded.
FAST_SPEED = 0.6
AGITATED_ERRATIC, AGITATED_DOWNWARD = 0.3, 0.3
# What is not agitated is encoded in every other window, and in fewer regions.
MAX_CALM_REGIONS = 2
# Steady travel that goes on as before keeps its vector to the end of a block of time.
STEADY_ERRATIC, STEADY_DOWNWARD, STEADY_SLOWING = 0.2, 0.15, 1.7
BLOCK_S, SAME_SPEED_RATIO, SAME_PLACE_SHARE = 6, 1.7, 0.3


class Mover(NamedTuple):
    region: Region
    flow: Flow

    @property
    def is_agitated(self) -> bool:
        speed, downward, erratic = self.flow.motion
        return (erratic > AGITATED_ERRATIC and speed >= STILL_SPEED) or downward > AGITATED_DOWNWARD

    @property
    def is_steady(self) -> bool:
        speed, downward, erratic = self.flow.motion
        is_even = erratic < STEADY_ERRATIC and self.flow.slowing < STEADY_SLOWING
        return is_even and downward < STEADY_DOWNWARD and speed < FAST_SPEED

    def goes_on_from(self, earlier: "Mover") -> bool:
        slower, faster = sorted(each.flow.motion.speed for each in (self, earlier))
        boxes = np.array([self.region.box, earlier.region.box])
        shared = shared_areas(boxes, boxes, of_first=True)
        is_there = max(shared[0, 1], shared[1, 0]) > SAME_PLACE_SHARE
        return bool(is_there and faster < SAME_SPEED_RATIO * slower)


def find_movers(window: Window) -> list[Mover]:
    """The regions of a window, strongest first."""
    return [
        Mover(region, measure_motion(window.pictures, region.box, window.after_jumps))
        for region in find_regions(window.energy, window.pictures[0].shorter_side_pixels)
    ]


def are_easy_to_follow(movers: Iterable[Mover]) -> bool:
    motions = [mover.flow.motion for mover in movers]
    return all(each.speed < FAST_SPEED and each.downward <= AGITATED_DOWNWARD for each in motions)


def in_one_block(end_s: float, later_end_s: float) -> bool:
    """Blocks are fixed, so a resumed scan need go back only that far to give the same vectors."""
    return math.ceil(end_s / BLOCK_S) == math.ceil(later_end_s / BLOCK_S)


class PacedEncoder:
    """Takes the active windows of one file in order."""

    def __init__(self, encoder: ClipEncoder) -> None:
        self._encoder = encoder
        self._kept: list[tuple[float, Mover, Future[Vectors]]] = []

    def vectors(
        self, window: Window, movers: list[Mover]
    ) -> Iterator[tuple[Mover, Future[Vectors]]]:
        """For the movers that are worth a moment."""
        self._kept = [each for each in self._kept if in_one_block(each[0], window.end_s)]
        for rank, mover in enumerate(movers):
            if rank and mover.flow.motion.speed < STILL_SPEED:
                continue
            if mover.is_agitated or (rank < MAX_CALM_REGIONS and not window.overlaps_only):
                yield mover, self._vector(window, mover)

    def _vector(self, window: Window, mover: Mover) -> Future[Vectors]:
        if mover.is_steady and not window.is_last:
            for end_s, earlier, vector in reversed(self._kept):
                if end_s < window.end_s and mover.goes_on_from(earlier):
                    return vector
        vector = self._encoder.submit(window.pictures, mover.region)
        if mover.is_steady:
            self._kept.append((window.end_s, mover, vector))
        return vector
