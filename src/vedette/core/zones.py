"""Parts of a camera's picture that are watched, ignored or blacked out."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

Role = Literal["watch", "ignore", "blackout"]
# Corners, in fractions of the upright picture's width and height.
Polygon = tuple[tuple[float, float], ...]

GRID = 128
# A fall beside a bed that is ignored must still count.
MIN_WATCHED_SHARE = 0.3


@dataclass(frozen=True)
class Zone:
    role: Role
    points: Polygon


def zones_from(plain: Iterable[dict[str, Any]]) -> tuple[Zone, ...]:
    return tuple(Zone(each["role"], tuple((x, y) for x, y in each["points"])) for each in plain)


def polygons(zones: Iterable[Zone], *roles: Role) -> tuple[Polygon, ...]:
    return tuple(zone.points for zone in zones if zone.role in roles)


@lru_cache(64)
def mask_of(shapes: tuple[Polygon, ...], height: int, width: int) -> NDArray[np.bool_]:
    mask = np.zeros((height, width), np.uint8)
    for shape in shapes:  # One at a time, or their overlaps would cancel out.
        cv2.fillPoly(mask, [(np.array(shape) * (width, height)).astype(np.int32)], 1)
    return mask > 0


def are_watched(zones: tuple[Zone, ...], boxes: NDArray[np.floating]) -> NDArray[np.bool_]:
    """With no zone to watch, all is watched. A small one counts if a box covers it."""
    if not zones:
        return np.ones(len(boxes), bool)
    wanted = polygons(zones, "watch")
    is_watched = ~mask_of(polygons(zones, "ignore", "blackout"), GRID, GRID)
    if wanted:
        is_watched &= mask_of(wanted, GRID, GRID)
    sums = cv2.integral(is_watched.astype(np.uint8))
    left, top = (boxes[:, :2] * GRID).astype(int).clip(0, GRID - 1).T
    right, bottom = (boxes[:, 2:] * GRID + 1).astype(int).clip(1, GRID).T
    inside = sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left]
    most = np.minimum((right - left) * (bottom - top), sums[-1, -1])
    return np.asarray(inside > MIN_WATCHED_SHARE * most)
