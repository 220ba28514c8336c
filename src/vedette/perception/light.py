"""Bring dark and infrared footage into the range that networks were trained on."""

import cv2
import numpy as np

from vedette.video.picture import Pixels

# Footage with most of its levels spread this wide is left exactly as it is.
FULL_SPAN = 80
MAX_GAIN = 12.0
MID_GREY, MIN_GAMMA = 0.35, 0.45


def brighten(pixels: Pixels) -> Pixels:
    """Stretch the levels of dark RGB pixels, of shape (..., 3), and return others as they are.

    One curve serves all the frames given, so that it adds no flicker.
    """
    sample = pixels.reshape(-1, 3)[:: max(1, pixels.size // 9000) | 1]
    # A few lamps do not make a scene bright.
    black, middle, most, white = np.percentile(sample, [1, 50, 90, 97]).tolist()
    # The effect fades in, so that footage near the limit does not jump from clip to clip.
    if (strength := min(2 - 2 * (most - black) / FULL_SPAN, 1)) <= 0:
        return pixels
    span = max(white - black, 230 / MAX_GAIN) * 255 / 230
    gamma = np.log(MID_GREY) / np.log(np.clip((middle - black) / span, 0.01, MID_GREY))
    levels = np.arange(256)
    stretched = 255 * ((levels - black) / span).clip(0, 1) ** max(gamma, MIN_GAMMA)
    curve = (levels + strength * (stretched - levels)).round().astype(np.uint8)
    return np.asarray(cv2.LUT(pixels.reshape(len(pixels), -1), curve), np.uint8).reshape(
        *pixels.shape
    )
