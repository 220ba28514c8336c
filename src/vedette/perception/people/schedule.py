"""Choose when the detector looks, and at which part of the picture."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vedette.core.boxes import WHOLE_PICTURE, Box, box_around
from vedette.perception.change import find_patches
from vedette.perception.people.detector import HEIGHT, Detector, PendingDetections
from vedette.perception.people.template_matching import GreyFrame
from vedette.perception.windows import SAMPLES_PER_S, Window
from vedette.video.picture import Picture

# Between looks, people are followed by their pixels, which works only while they keep their shape.
LOOK_EVERY_S, CALM_LOOK_EVERY_S = 0.5, 1.5
MIN_STIR_S = 0.5  # Anything shorter is a flicker, or a clock.
# The detector misses small people, so it zooms in when all that moves is small.
SMALL_HEIGHT, ZOOM_MARGIN, MAX_ZOOM, MAX_ENLARGEMENT = 0.25, 0.1, 3.0, 1.5
# What moves may be only the hand of someone who fills the picture.
WHOLE_EVERY_S = 4.0


@dataclass(frozen=True)
class DetectorPass:
    time_s: float
    picture: Picture
    detections: PendingDetections
    frames: Sequence[GreyFrame] = ()  # Those since the look before.


class DetectionScheduler:
    """Takes the active windows of one file in order. What lies before `after_s` is done."""

    def __init__(self, detector: Detector, after_s: float = 0.0) -> None:
        self._detector = detector
        self._last_pass_s = self._last_taken_s = after_s or -math.inf
        self._last_whole_s = -math.inf
        self._frames: list[GreyFrame] = []

    def passes(self, window: Window, is_calm: bool) -> Iterator[DetectorPass]:
        """From just before the window's activity to just after it, when all has come to rest."""
        first_s, last_s = window.active[0] - LOOK_EVERY_S, window.active[1] + LOOK_EVERY_S
        every_s = (CALM_LOOK_EVERY_S if is_calm else LOOK_EVERY_S) - 0.6 / SAMPLES_PER_S
        slots_s = window.start_s + np.arange(len(window.pictures)) / SAMPLES_PER_S
        # A window can reach back into the file before, whose pictures have other times.
        fresh = [
            picture
            for picture, slot_s in zip(window.pictures, slots_s, strict=True)
            if max(first_s, 0) <= slot_s <= last_s and picture.time_s < window.end_s
        ]
        comes_to_rest = window.is_last or last_s < window.end_s
        for picture in fresh:
            time_s, due_s = picture.time_s, self._last_pass_s + every_s
            is_rest = comes_to_rest and picture is fresh[-1]
            if time_s <= (self._last_pass_s if is_rest else self._last_taken_s):
                continue
            self._last_taken_s = max(time_s, self._last_taken_s)
            # What comes and goes between two looks needs one of its own.
            is_passing = any(
                self._last_pass_s < first <= last - MIN_STIR_S
                and (first + last) / 2 <= time_s <= last < min(due_s, window.end_s)
                for first, last in window.motion_spans
            )
            if time_s >= due_s or is_passing or is_rest:
                yield self._start_pass(picture, window)
            else:
                self._frames.append(GreyFrame.of(picture, time_s))

    def _start_pass(self, picture: Picture, window: Window) -> DetectorPass:
        view = (
            _view(window) if picture.time_s < self._last_whole_s + WHOLE_EVERY_S else WHOLE_PICTURE
        )
        if view == WHOLE_PICTURE:
            self._last_whole_s = picture.time_s
        frames = [frame for frame in self._frames if frame.time_s < picture.time_s]
        self._frames, self._last_pass_s = [], picture.time_s
        return DetectorPass(picture.time_s, picture, self._detector.submit(picture, view), frames)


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
