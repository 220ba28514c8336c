"""Rectangles in a picture, in fractions of its upright width and height."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

# One box a row: left, top, right, bottom.
Boxes = NDArray[np.float64]


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    def grown(self, share: float) -> "Box":
        """By this share of its size on each side, within the picture."""
        across, down = share * self.width, share * self.height
        sides = self.left - across, self.top - down, self.right + across, self.bottom + down
        return Box(*(min(max(side, 0.0), 1.0) for side in sides))

    def rounded(self) -> "Box":
        return Box(*(round(side, 4) for side in self))

    def overlaps(self, other: "Box") -> bool:
        return (
            self.left < other.right
            and other.left < self.right
            and self.top < other.bottom
            and other.top < self.bottom
        )


WHOLE_PICTURE = Box(0.0, 0.0, 1.0, 1.0)


def box_around(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


def shared_areas(first: Boxes, second: Boxes, of_first: bool = False) -> NDArray[np.float64]:
    """What each pair has in common, as a share of their union, or of the first one alone."""
    a, b = first.reshape(-1, 1, 4), second.reshape(1, -1, 4)
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    common = sides.clip(min=0).prod(axis=2)
    area_a, area_b = ((boxes[..., 2:] - boxes[..., :2]).prod(axis=2) for boxes in (a, b))
    return np.asarray(common / (area_a if of_first else area_a + area_b - common).clip(min=1e-12))


def best_pairs(worth: NDArray[np.float64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows and columns, each used once, whose worth adds up to the most."""
    from scipy.optimize import linear_sum_assignment  # It takes longer than a query does.

    rows, columns = linear_sum_assignment(worth, maximize=True)
    return rows, columns
