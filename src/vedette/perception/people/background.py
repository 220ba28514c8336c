"""The scene without its people: what a detector mistakes for them, and what it fails to see."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import Box, box_around
from vedette.perception.change import ChangeSettings, find_patches, measure_change
from vedette.video.picture import Picture


@dataclass(frozen=True)
class BackgroundSettings:
    """How boxes are judged against the empty scene."""

    margin: float = 0.15  # Around a box, as a share of its size.
    min_covered_share: float = 0.3  # Of a box's pixels must differ for something to be there.
    min_bare_share: float = 0.6  # Of them must show the scene for nothing to be there.
    min_lying_shape: float = 0.8  # The width over the height of someone who lies.
    # Their area, as a share of the box that they had before.
    min_lying_area: float = 0.25
    max_lying_area: float = 3.0


class Background:
    """A grey model of the empty scene. For each detector pass: `compare`, ask, then `learn`."""

    def __init__(self, settings: BackgroundSettings, change: ChangeSettings) -> None:
        self._settings, self._change_settings = settings, change
        self._grey: NDArray[np.uint8] = np.zeros((0, 0), np.uint8)

    def compare(self, picture: Picture) -> None:
        """Measure how the picture differs from the scene. Later questions are about it."""
        if self._grey.shape != picture.grey.shape:
            self._grey = self._before = picture.grey.copy()
            self._is_known = np.zeros(picture.grey.shape, bool)
        self._picture = picture
        known = np.where(self._is_known, self._grey, picture.grey)
        self._change = measure_change(known, picture.grey, self._change_settings)

    def learn(self, occupied: list[Box]) -> None:
        """Take in what has kept still since the pass before, outside these boxes."""
        grey = self._picture.grey
        is_still = measure_change(self._before, grey, self._change_settings) == 0
        is_free = is_still & ~self._mask(occupied, self._settings.margin)
        self._grey, self._before = np.where(is_free, grey, self._grey), grey
        self._is_known |= is_free

    def is_covered(self, box: Box) -> bool:
        """Say whether something is known to hide the scene there."""
        if np.mean(self._change[self._mask([box], 0)] > 0) <= self._settings.min_covered_share:
            return False
        # If someone who stood still was taken in and has left, the outline is in the background.
        around = self._mask([box], self._settings.margin)
        outline = (_edges((self._change > 0).astype(np.uint8)) > 0) & around
        return bool(_edges(self._picture.grey)[outline].sum() >= _edges(self._grey)[outline].sum())

    def is_empty(self, box: Box) -> bool:
        """Say whether the scene is known to show there. Where it was never seen, neither holds."""
        is_bare = (self._change == 0) & self._is_known
        return bool(np.mean(is_bare[self._mask([box], 0)]) > self._settings.min_bare_share)

    def find_lying(self, was: Box, others: list[Box]) -> Box | None:
        """Find something new, wide and about a person's size, low down where they were."""
        settings = self._settings
        unexplained = np.where(self._mask(others, settings.margin), 0, self._change)
        patches = find_patches(unexplained, self._change_settings)
        slack = settings.margin * was.height
        low = Box(was.left, was.top + was.height / 2, was.right, was.bottom + slack)
        if not (near := [patch.box for patch in patches if patch.box.overlaps(low)]):
            return None
        box = box_around(near)
        area = box.width * box.height / (was.width * was.height)
        has_sunk = box.top > was.top + slack
        is_lying = has_sunk and self.is_wide(box)
        return (
            box if is_lying and settings.min_lying_area < area < settings.max_lying_area else None
        )

    def is_wide(self, box: Box) -> bool:
        """Say whether the box has the shape of someone who lies."""
        return box.width * self._picture.aspect > self._settings.min_lying_shape * box.height

    def _mask(self, boxes: list[Box], margin: float) -> NDArray[np.bool_]:
        mask = np.zeros(self._grey.shape, bool)
        sides = np.tile(np.subtract(mask.shape[::-1], 1), 2)
        for box in boxes:
            left, top, right, bottom = np.multiply(box.grown(margin), sides).round().astype(int)
            mask[top : bottom + 1, left : right + 1] = True
        return mask


def _edges(grey: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.asarray(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
