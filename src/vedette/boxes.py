"""Rectangles in a picture, in fractions of its upright width and height."""

from typing import NamedTuple


class Box(NamedTuple):
    left: float
    top: float
    right: float
    bottom: float

    def overlaps(self, other: "Box") -> bool:
        return (
            self.left < other.right
            and other.left < self.right
            and self.top < other.bottom
            and other.top < self.bottom
        )


WHOLE_PICTURE = Box(0.0, 0.0, 1.0, 1.0)
