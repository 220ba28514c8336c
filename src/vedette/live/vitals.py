"""Whether a camera that still sends pictures shows anything."""

import time

import cv2
import numpy as np

from vedette.video.picture import Picture, Pixels

LOOK_EVERY_S, COVERED_AFTER_S = 1.0, 5.0
# Grey levels between neighbours, which only a twentieth of a picture passes.
BLANK_DETAIL, MAX_COVERED_DETAIL, COVERED_SHARE = 1.0, 5.0, 0.15
# Noise alone changes a living picture by more than this from one keyframe to the next.
SAME_MEAN, SAME_PEAK = 0.05, 3


class Vitals:
    """`seen_at` is when a picture last came. The other times add up what pictures lasted."""

    def __init__(self) -> None:
        self.seen_at: float | None = None
        self._keyframe: Pixels | None = None
        self._last: Pixels | None = None
        self._looked_s, self._usual_detail = 0.0, 0.0
        self._same_s, self._same_keyframes, self._blank_s = 0.0, 0, 0.0

    def is_frozen(self, after_s: float) -> bool:
        """Between keyframes, an encoder leaves a still scene exactly as it is."""
        return 0 < after_s <= self._same_s and self._same_keyframes >= 2

    @property
    def is_covered(self) -> bool:
        return self._blank_s >= COVERED_AFTER_S

    def see(self, picture: Picture) -> None:
        self.seen_at, passed_s = time.monotonic(), picture.time_s - self._looked_s
        if 0 <= passed_s < LOOK_EVERY_S and not picture.is_keyframe:
            return
        self._looked_s, passed_s = picture.time_s, min(max(passed_s, 0), 2 * LOOK_EVERY_S)
        grey = picture.grey
        if _is_same(
            grey, self._keyframe if picture.is_keyframe else self._last, picture.is_keyframe
        ):
            self._same_s += passed_s
            self._same_keyframes += picture.is_keyframe
        else:
            self._same_s, self._same_keyframes = 0.0, 0
        self._last, self._keyframe = grey, grey if picture.is_keyframe else self._keyframe
        edges = cv2.morphologyEx(cv2.blur(grey, (5, 5)), cv2.MORPH_GRADIENT, np.ones((3, 3)))
        detail = float(np.percentile(edges[::3, ::3], 95))
        if detail <= np.clip(COVERED_SHARE * self._usual_detail, BLANK_DETAIL, MAX_COVERED_DETAIL):
            self._blank_s += passed_s
        else:
            self._blank_s = 0.0
            self._usual_detail += (detail - self._usual_detail) * (
                0.05 if self._usual_detail else 1
            )


def _is_same(grey: Pixels, before: Pixels | None, is_keyframe: bool) -> bool:
    if before is None or before.shape != grey.shape:
        return False
    difference = cv2.absdiff(grey, before)
    if is_keyframe:
        return bool(difference.max() <= SAME_PEAK and difference.mean() <= SAME_MEAN)
    return bool(difference.max() <= 3 * SAME_PEAK)  # They sharpen the keyframe a little.
