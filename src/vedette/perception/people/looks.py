"""Choose when the detector looks, and at which part of the picture."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from vedette.boxes import WHOLE_PICTURE, Box, box_around
from vedette.perception.change import find_patches
from vedette.perception.people.detector import HEIGHT, Detector, PendingDetections
from vedette.perception.windows import SAMPLES_PER_S, Window
from vedette.video.picture import Picture

LOOK_EVERY_S = 0.5
# The detector misses small people, so it zooms in when all that moves is small.
SMALL_HEIGHT, ZOOM_MARGIN, MAX_ZOOM, MAX_ENLARGEMENT = 0.25, 0.1, 3.0, 1.5
# What moves may be only the hand of someone who fills the picture.
WHOLE_EVERY_LOOKS = 8


@dataclass(frozen=True)
class Look:
    picture: Picture
    detections: PendingDetections


class LookPlanner:
    """Takes the active windows of one file in order. What lies before `after_s` is done."""

    def __init__(self, detector: Detector, after_s: float = 0.0) -> None:
        self._detector = detector
        self._last_s = after_s or -math.inf
        self._count = 0

    def looks(self, window: Window) -> Iterator[Look]:
        """From just before the window's activity to just after it, when all has come to rest."""
        zoomed = _view(window)
        first_s, last_s = window.active[0] - LOOK_EVERY_S, window.active[1] + LOOK_EVERY_S
        for n, picture in enumerate(window.pictures):
            slot_s = window.start_s + n / SAMPLES_PER_S
            # A window can reach back into the file before, whose pictures have other times.
            is_new = slot_s >= 0 and self._last_s < picture.time_s < window.end_s
            is_due = picture.time_s - self._last_s >= LOOK_EVERY_S - 0.6 / SAMPLES_PER_S
            if is_new and is_due and first_s <= slot_s <= last_s:
                view = zoomed if self._count % WHOLE_EVERY_LOOKS else WHOLE_PICTURE
                self._last_s, self._count = picture.time_s, self._count + 1
                yield Look(picture, self._detector.submit(picture, view))


def _view(window: Window) -> Box:
    moving = [patch.box for patch in find_patches(window.energy)]
    if not moving or max(box.height for box in moving) > SMALL_HEIGHT:
        return WHOLE_PICTURE
    around = box_around(moving)
    sharp = HEIGHT / MAX_ENLARGEMENT / window.pictures[0].shorter_side_pixels
    side = min(1, max(max(around.width, around.height) + 2 * ZOOM_MARGIN, 1 / MAX_ZOOM, sharp))
    left = min(max((around.left + around.right - side) / 2, 0), 1 - side)
    top = min(max((around.top + around.bottom - side) / 2, 0), 1 - side)
    return Box(left, top, left + side, top + side)
