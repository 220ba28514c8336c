"""Hide bystanders. All but the subjects is blurred, as a detector misses some people."""

import cv2
import numpy as np

from vedette.archive.tracks import StoredPath
from vedette.core.boxes import WHOLE_PICTURE, Box
from vedette.perception.people.tracks import boxes_at
from vedette.video.clips import Retouch
from vedette.video.picture import Pixels, resize

CELLS_HIGH = 24
MARGIN = 0.1
HOLD_S = 0.5


def blur_bystanders(paths: list[StoredPath], subjects: list[int], box: Box) -> Retouch:
    """With no subject's track, `box` stays sharp instead, less the people who are known in it."""

    def retouch(pixels: Pixels, time_s: float) -> Pixels:
        height, width, _ = pixels.shape
        is_sharp = np.zeros((height, width), bool)
        if not subjects and box != WHOLE_PICTURE:
            is_sharp[_area(box, width, height)] = True
        for path in sorted(paths, key=lambda path: path.track_id not in subjects):
            times_s = path.rows["time_s"]
            if times_s[0] - HOLD_S <= time_s <= times_s[-1] + HOLD_S:
                where = Box(*boxes_at(path.rows, np.array([time_s]))[0])
                is_sharp[_area(where, width, height)] = path.track_id in subjects
        coarse = resize(pixels, max(1, CELLS_HIGH * width // height), CELLS_HIGH)
        blurred = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_LINEAR)
        return np.asarray(cv2.copyTo(pixels, is_sharp.view(np.uint8), blurred))

    return retouch


def _area(box: Box, width: int, height: int) -> tuple[slice, slice]:
    left, top, right, bottom = (np.multiply(box.grown(MARGIN), [width, height] * 2)).astype(int)
    return np.s_[top : bottom + 1, left : right + 1]
