"""The scene without its people: what a detector mistakes for them, and what it fails to see."""

import cv2
import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import Box, box_around
from vedette.perception.change import find_patches, measure_change
from vedette.video.picture import Picture

MARGIN = 0.15
MIN_AREA, MAX_AREA = 0.25, 3.0  # Of the box that the person had before.
MIN_LYING_SHAPE = 0.8
MIN_COVERED_SHARE, MIN_BARE_SHARE = 0.3, 0.6


class Background:
    """For each look in turn: `compare`, ask, then `learn`."""

    def __init__(self) -> None:
        self._grey: NDArray[np.uint8] = np.zeros((0, 0), np.uint8)

    def compare(self, picture: Picture) -> None:
        if self._grey.shape != picture.grey.shape:
            self._grey = self._before = picture.grey.copy()
            self._is_known = np.zeros(picture.grey.shape, bool)
        self._picture = picture
        known = np.where(self._is_known, self._grey, picture.grey)
        self._change = measure_change(known, picture.grey)

    def learn(self, occupied: list[Box]) -> None:
        """Take in what has kept still since the look before, outside these boxes."""
        grey = self._picture.grey
        is_free = (measure_change(self._before, grey) == 0) & ~self._mask(occupied, MARGIN)
        self._grey, self._before = np.where(is_free, grey, self._grey), grey
        self._is_known |= is_free

    def is_covered(self, box: Box) -> bool:
        """Whether something is known to hide the scene there."""
        if np.mean(self._change[self._mask([box], 0)] > 0) <= MIN_COVERED_SHARE:
            return False
        # If someone who stood still was taken in and has left, the outline is in the background.
        outline = (_edges((self._change > 0).astype(np.uint8)) > 0) & self._mask([box], MARGIN)
        return bool(_edges(self._picture.grey)[outline].sum() >= _edges(self._grey)[outline].sum())

    def is_empty(self, box: Box) -> bool:
        """Whether the scene is known to show there. Where it was never seen, neither holds."""
        is_bare = (self._change == 0) & self._is_known
        return bool(np.mean(is_bare[self._mask([box], 0)]) > MIN_BARE_SHARE)

    def find_lying(self, was: Box, others: list[Box]) -> Box | None:
        """Something new, wide and about their size, low down where they were."""
        patches = find_patches(np.where(self._mask(others, MARGIN), 0, self._change))
        low = Box(was.left, was.top + was.height / 2, was.right, was.bottom + MARGIN * was.height)
        if not (near := [patch.box for patch in patches if patch.box.overlaps(low)]):
            return None
        box = box_around(near)
        area = box.width * box.height / (was.width * was.height)
        has_sunk = box.top > was.top + MARGIN * was.height
        is_lying = has_sunk and is_wide(box, self._picture)
        return box if is_lying and MIN_AREA < area < MAX_AREA else None

    def _mask(self, boxes: list[Box], margin: float) -> NDArray[np.bool_]:
        mask = np.zeros(self._grey.shape, bool)
        sides = np.tile(np.subtract(mask.shape[::-1], 1), 2)
        for box in boxes:
            left, top, right, bottom = np.multiply(box.grown(margin), sides).round().astype(int)
            mask[top : bottom + 1, left : right + 1] = True
        return mask


def _edges(grey: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.asarray(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))


def is_wide(box: Box, picture: Picture) -> bool:
    return box.width * picture.aspect > MIN_LYING_SHAPE * box.height
