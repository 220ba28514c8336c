"""Spend the networks by how things move: least on steady travel, and most on agitation."""

import math
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vedette.core.boxes import shared_areas
from vedette.perception.change import ChangeSettings
from vedette.perception.encoder import ClipEncoder, Vectors
from vedette.perception.motion import Flow, measure_motion
from vedette.perception.regions import Region, RegionSettings, find_regions
from vedette.perception.windows import Window

# Raise this with any change to which moments are encoded, so that cached features are made again.
PACE = 2


@dataclass(frozen=True)
class PaceSettings:
    """How often a region is encoded, by the figures of its `Flow`."""

    still_speed: float = 0.04  # Below this a region only flickers; the strongest is still encoded.
    fast_speed: float = 0.6  # From this on, travel is neither steady nor easy to follow.
    # Above either of these a region is agitated, and is encoded in every window.
    agitated_erratic: float = 0.3
    agitated_downward: float = 0.3
    # What is not agitated is encoded in every other window, and in fewer regions.
    max_calm_regions: int = 2
    # Below all of these, travel is steady.
    steady_erratic: float = 0.2
    steady_downward: float = 0.15
    steady_slowing: float = 1.7
    # Steady travel that goes on as before keeps its vector to the end of a block of time.
    block_s: int = 6
    same_speed_ratio: float = 1.7
    same_place_share: float = 0.3


class Mover(NamedTuple):
    """A region with its optical flow, and the settings by which that is judged."""

    region: Region
    flow: Flow
    settings: PaceSettings

    @property
    def is_agitated(self) -> bool:
        """Whether it moves erratically or drops, as in a fight or a fall."""
        (speed, downward, erratic), settings = self.flow.motion, self.settings
        is_erratic = erratic > settings.agitated_erratic and speed >= settings.still_speed
        return is_erratic or downward > settings.agitated_downward

    @property
    def is_steady(self) -> bool:
        """Whether it travels evenly, as someone does who walks by."""
        (speed, downward, erratic), settings = self.flow.motion, self.settings
        is_even = erratic < settings.steady_erratic and self.flow.slowing < settings.steady_slowing
        return is_even and downward < settings.steady_downward and speed < settings.fast_speed

    @property
    def is_easy_to_follow(self) -> bool:
        """Whether template matching can keep up with it, so that the detector may run seldom."""
        speed, downward, _ = self.flow.motion
        return speed < self.settings.fast_speed and downward <= self.settings.agitated_downward

    def goes_on_from(self, earlier: "Mover") -> bool:
        """Say whether it has about the place and speed of a mover in an earlier window."""
        slower, faster = sorted(each.flow.motion.speed for each in (self, earlier))
        boxes = np.array([self.region.box, earlier.region.box])
        shared = shared_areas(boxes, boxes, of_first=True)
        is_there = max(shared[0, 1], shared[1, 0]) > self.settings.same_place_share
        return bool(is_there and faster < self.settings.same_speed_ratio * slower)


def find_movers(
    window: Window, pace: PaceSettings, regions: RegionSettings, change: ChangeSettings
) -> list[Mover]:
    """Find the regions of a window, strongest first, and measure the flow in each."""
    side_pixels = window.pictures[0].shorter_side_pixels
    return [
        Mover(region, measure_motion(window.pictures, region.box, window.after_jumps), pace)
        for region in find_regions(window.energy, side_pixels, regions, change)
    ]


class PacedEncoder:
    """Chooses which movers are encoded. It takes the active windows of one file in order."""

    def __init__(self, encoder: ClipEncoder, settings: PaceSettings) -> None:
        self._encoder, self._settings = encoder, settings
        self._kept: list[tuple[float, Mover, Future[Vectors]]] = []

    def vectors(
        self, window: Window, movers: list[Mover]
    ) -> Iterator[tuple[Mover, Future[Vectors]]]:
        """Give the movers that are worth a moment, each with its vector, which may be shared."""
        self._kept = [each for each in self._kept if self.in_one_block(each[0], window.end_s)]
        for rank, mover in enumerate(movers):
            if rank and mover.flow.motion.speed < self._settings.still_speed:
                continue
            is_due = rank < self._settings.max_calm_regions and not window.overlaps_only
            if mover.is_agitated or is_due:
                yield mover, self._vector(window, mover)

    def in_one_block(self, end_s: float, later_end_s: float) -> bool:
        """Say whether windows with these ends may share a vector."""
        # Blocks are fixed, so a resumed scan need go back only that far to give the same vectors.
        block_s = self._settings.block_s
        return math.ceil(end_s / block_s) == math.ceil(later_end_s / block_s)

    def _vector(self, window: Window, mover: Mover) -> Future[Vectors]:
        if mover.is_steady and not window.is_last:
            for end_s, earlier, vector in reversed(self._kept):
                if end_s < window.end_s and mover.goes_on_from(earlier):
                    return vector
        vector = self._encoder.submit(window.pictures, mover.region)
        if mover.is_steady:
            self._kept.append((window.end_s, mover, vector))
        return vector
