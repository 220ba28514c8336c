"""Choose the few squares of a window that hold its motion."""

from dataclasses import dataclass

import cv2
import numpy as np

from vedette.core.boxes import Box
from vedette.perception.change import DEFAULT_CHANGE, Change, ChangeSettings, Patch, find_patches

# The sides that are tried for a square, in parts of the picture's shorter side.
SIDES = np.geomspace(0.12, 1.0, 20)


@dataclass(frozen=True)
class RegionSettings:
    """How squares are put around a window's motion."""

    max_regions: int = 3
    energy_share: float = 0.7  # A square is the smallest that holds this much of its group,
    margin: float = 1.1  # and is then made this many times as wide.
    # A small square is doubled, up to this part of the picture's shorter side, because a fall is
    # only a fall beside the floor.
    context_side: float = 0.4
    min_side_pixels: int = 96  # Anything smaller is a blur once it is enlarged for the encoder.
    # What a square leaves of its group gets one of its own only if it is this much of the group.
    min_leftover_share: float = 0.2
    min_later_pixels: int = 40  # Every group but the strongest needs this many changed pixels.


DEFAULT_REGIONS = RegionSettings()


@dataclass(frozen=True)
class Region:
    """A part of the picture to encode, and how much each of its pixels changed."""

    box: Box
    energy: Change  # The window's energy inside the box.

    @property
    def moved(self) -> Box:
        """The part of it that holds all but the fringes of its energy."""
        shares = (self.energy.sum(axis=axis).cumsum() / self.energy.sum() for axis in (0, 1))
        across, down = (np.searchsorted(each, (0.05, 0.95)) / len(each) for each in shares)
        left, right = self.box.left + across * self.box.width
        top, bottom = self.box.top + down * self.box.height
        return Box(left, top, right, bottom)


def find_regions(
    window_energy: Change,
    shorter_side_pixels: int,
    settings: RegionSettings = DEFAULT_REGIONS,
    change: ChangeSettings = DEFAULT_CHANGE,
) -> list[Region]:
    """Put squares around the separate groups of motion in a change map, strongest first.

    `shorter_side_pixels` is that of the full picture, of which the map is a small copy.
    """
    height, width = window_energy.shape
    remaining = window_energy.copy()
    regions: list[Region] = []
    while len(regions) < settings.max_regions and (patches := find_patches(remaining, change)):
        group = _strongest_group(remaining, patches)
        if regions and np.count_nonzero(group) < settings.min_later_pixels:
            break
        left, top, side = _square_around(group, shorter_side_pixels, settings)
        area = np.s_[top : top + side, left : left + side]
        box = Box(left / width, top / height, (left + side) / width, (top + side) / height)
        regions.append(Region(box, window_energy[area]))
        if group[area].sum() > (1 - settings.min_leftover_share) * group.sum():
            remaining[group > 0] = 0
        remaining[area] = 0
    return regions


def _strongest_group(energy: Change, patches: list[Patch]) -> Change:
    """The energy of the strongest patch and of those less than its own height away."""
    seed = max(patches, key=lambda patch: float(energy[patch.area].sum())).box
    down = seed.bottom - seed.top
    across = down * energy.shape[0] / energy.shape[1]
    near = Box(seed.left - across, seed.top - down, seed.right + across, seed.bottom + down)
    group = np.zeros_like(energy)
    for patch in patches:
        if patch.box.overlaps(near):
            group[patch.area] = energy[patch.area]
    return group


def _square_around(
    energy: Change, shorter_side_pixels: int, settings: RegionSettings
) -> tuple[int, int, int]:
    """The smallest square with most of the energy, plus its surroundings: left, top and side."""
    height, width = energy.shape
    shorter = min(height, width)
    table = cv2.integral(energy, sdepth=cv2.CV_64F)
    for side in np.maximum(1, np.round(SIDES * shorter)).astype(int).tolist():
        rows = table[side:] - table[:-side]
        sums = rows[:, side:] - rows[:, :-side]
        if sums.max() >= settings.energy_share * table[-1, -1]:
            break
    # Of the squares that are about as good, the middle one centres the motion.
    corners = np.argwhere(sums >= 0.98 * sums.max())
    top, left = corners[np.abs(corners - corners.mean(0)).sum(1).argmin()].tolist()
    with_context = max(settings.margin * side, min(2 * side, settings.context_side * shorter))
    sharp = settings.min_side_pixels / shorter_side_pixels * shorter
    grown = min(round(max(with_context, sharp)), shorter)
    left = min(max(left - (grown - side) // 2, 0), width - grown)
    top = min(max(top - (grown - side) // 2, 0), height - grown)
    return left, top, grown
