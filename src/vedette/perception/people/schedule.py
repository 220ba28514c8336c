"""Choose when the detector runs, and on which part of the picture."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from vedette.core.boxes import WHOLE_PICTURE, Box, box_around
from vedette.perception.change import ChangeSettings, find_patches
from vedette.perception.people.detector import HEIGHT, Detector, PendingDetections
from vedette.perception.people.template_matching import GreyFrame
from vedette.perception.windows import SAMPLES_PER_S, Window
from vedette.video.picture import Picture


@dataclass(frozen=True)
class ScheduleSettings:
    """When and where the detector runs. Lengths are fractions of the picture."""

    # Between passes, people are followed by template matching, which works only while they keep
    # their shape.
    every_s: float = 0.5
    calm_every_s: float = 1.5
    # Motion between two passes gets one of its own. Anything shorter is a flicker, or a clock.
    min_motion_s: float = 0.5
    # The detector misses small people, so it zooms in when all that moves is this small.
    small_height: float = 0.25
    zoom_margin: float = 0.1
    max_zoom: float = 3.0
    max_enlargement: float = 1.5  # Of the footage's own pixels.
    # What moves may be only the hand of someone who fills the picture.
    whole_every_s: float = 4.0


@dataclass(frozen=True)
class DetectorPass:
    """One run of the detector, with the frames since the pass before.

    Its time and its frames' are in file seconds from the scheduler, and in timeline seconds for
    the tracker. The picture's own time is always in file seconds.
    """

    time_s: float
    picture: Picture
    detections: PendingDetections
    frames: Sequence[GreyFrame] = ()


class DetectionScheduler:
    """Starts the detector on the active windows of one file, which it takes in order.

    What lies before `after_s` is done already.
    """

    def __init__(
        self,
        detector: Detector,
        settings: ScheduleSettings,
        change: ChangeSettings,
        after_s: float = 0.0,
    ) -> None:
        self._detector, self._settings, self._change = detector, settings, change
        self._last_pass_s = self._last_taken_s = after_s or -math.inf
        self._last_whole_s = -math.inf
        self._frames: list[GreyFrame] = []

    def passes(self, window: Window, is_calm: bool) -> Iterator[DetectorPass]:
        """Start the passes that are due, from just before the window's motion to just after it."""
        settings = self._settings
        first_s, last_s = window.active[0] - settings.every_s, window.active[1] + settings.every_s
        every_s = (settings.calm_every_s if is_calm else settings.every_s) - 0.6 / SAMPLES_PER_S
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
            # What comes and goes between two passes needs one of its own.
            is_passing = any(
                self._last_pass_s < first <= last - settings.min_motion_s
                and (first + last) / 2 <= time_s <= last < min(due_s, window.end_s)
                for first, last in window.motion_spans
            )
            if time_s >= due_s or is_passing or is_rest:
                yield self._start_pass(picture, window)
            else:
                self._frames.append(GreyFrame.of(picture, time_s))

    def _start_pass(self, picture: Picture, window: Window) -> DetectorPass:
        may_zoom = picture.time_s < self._last_whole_s + self._settings.whole_every_s
        view = _view(window, self._settings, self._change) if may_zoom else WHOLE_PICTURE
        if view == WHOLE_PICTURE:
            self._last_whole_s = picture.time_s
        frames = [frame for frame in self._frames if frame.time_s < picture.time_s]
        self._frames, self._last_pass_s = [], picture.time_s
        return DetectorPass(picture.time_s, picture, self._detector.submit(picture, view), frames)


def _view(window: Window, settings: ScheduleSettings, change: ChangeSettings) -> Box:
    moving = [patch.box for patch in find_patches(window.energy, change)]
    if not moving or max(box.height for box in moving) > settings.small_height:
        return WHOLE_PICTURE
    around = box_around(moving)
    sharp = HEIGHT / settings.max_enlargement / window.pictures[0].shorter_side_pixels
    needed = max(around.width, around.height) + 2 * settings.zoom_margin
    side = min(1, max(needed, 1 / settings.max_zoom, sharp))
    left = min(max((around.left + around.right - side) / 2, 0), 1 - side)
    top = min(max((around.top + around.bottom - side) / 2, 0), 1 - side)
    return Box(left, top, left + side, top + side)
