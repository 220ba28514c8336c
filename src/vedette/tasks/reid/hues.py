"""Colour labels for outfits, worked out from their pixels."""

import colorsys

import numpy as np
from numpy.typing import NDArray

HUES = 12
BLACK, GREY, WHITE = HUES, HUES + 1, HUES + 2
COLUMNS = (0.35, 0.65)
TOP_ROWS, BOTTOM_ROWS = (0.2, 0.45), (0.55, 0.8)


def garment_colours(image: NDArray[np.uint8]) -> NDArray[np.float64]:
    """The mean RGB of the top and of the bottom, as (2, 3)."""
    height, width, _ = image.shape
    middle = image[:, int(COLUMNS[0] * width) : int(COLUMNS[1] * width) + 1]
    parts = (middle[int(a * height) : int(b * height) + 1] for a, b in (TOP_ROWS, BOTTOM_ROWS))
    return np.stack([part.mean(axis=(0, 1)) for part in parts])


def colour_label(rgb: NDArray[np.float64], greys: bool = False) -> int:
    """One of 12 hues. Greys have no stable hue, so `greys` gives them three labels of their own."""
    hue, saturation, value = colorsys.rgb_to_hsv(*(np.asarray(rgb) / 255))
    if greys and value < 0.2:
        return BLACK
    if greys and saturation < 0.15:
        return WHITE if value > 0.7 else GREY
    return int((hue * 360 + 15) % 360 // 30)
