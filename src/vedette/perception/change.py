"""What differs between two pictures, once noise, trembling and changing light are taken out."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary, ref

import cv2
import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import Box
from vedette.video.picture import Picture, Pixels, resize

# Differences in grey levels. The floor follows the contrast, so that dark footage still counts.
MIN_FLOOR, MAX_FLOOR, FLOOR_PER_CONTRAST = 2.5, 9.0, 0.06
# Above this the spread comes from a picture that moves all over, and is not noise.
MAX_THRESHOLD = 24.0
NOISE_SIGMAS = 5.0
MAX_GAIN = 0.3
# An edge that is in both pictures may change by this share of its contrast: cameras tremble.
TREMBLE = 0.12
NEIGHBOURS = np.ones((3, 3), np.uint8)
SAMPLE = np.s_[2::5, 2::5]
MIN_PATCH_PIXELS = 8
JOIN_PIXELS = 7

Change = NDArray[np.float32]
_changes: WeakKeyDictionary[Picture, tuple[ref[Picture], Change]] = WeakKeyDictionary()


@dataclass(frozen=True)
class Patch:
    """Changed pixels that lie together. `area` indexes the change map that they came from."""

    box: Box
    area: tuple[slice, slice]


def measure_change(before: Pixels, after: Pixels) -> Change:
    """By how many grey levels each pixel of `after` changed; zero where that is only noise."""
    if before.shape != after.shape:
        before = resize(before, after.shape[1], after.shape[0])
    if cv2.norm(before, after, cv2.NORM_INF) == 0:
        return np.zeros(after.shape, np.float32)
    difference = cv2.blur(cv2.subtract(after, before, dtype=cv2.CV_32F), (3, 3))
    levels = cv2.blur(cv2.addWeighted(before, 0.5, after, 0.5, 0), (3, 3))
    by_level = np.argsort(levels[SAMPLE], axis=None, kind="stable")
    sampled_levels = levels[SAMPLE].ravel()[by_level].astype(np.float32)
    sampled_differences = difference[SAMPLE].ravel()[by_level].astype(np.float32)
    offset, gain = _light_change(sampled_levels, sampled_differences)
    strength = np.abs(difference - levels * np.float32(gain) - np.float32(offset))

    noise_sigma = _median(strength[SAMPLE].ravel()) / 0.6745
    contrast = sampled_levels[-len(by_level) // 50] - sampled_levels[len(by_level) // 50]
    floor = min(max(FLOOR_PER_CONTRAST * contrast, MIN_FLOOR), MAX_FLOOR)
    threshold = np.float32(min(max(floor, NOISE_SIGMAS * noise_sigma), MAX_THRESHOLD))
    edges = [cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, NEIGHBOURS) for grey in (before, after)]
    tremble = np.minimum(*edges) * np.float32(TREMBLE)
    return np.asarray(strength * (strength > threshold + tremble), np.float32)


def change_between(before: Picture, after: Picture) -> Change:
    """The gate and the windows ask about the same keyframes, so the answer is kept with `after`."""
    known = _changes.get(after)
    if known is None or known[0]() is not before:
        known = _changes[after] = ref(before), measure_change(before.grey, after.grey)
    return known[1]


def _light_change(levels: Change, differences: Change) -> tuple[float, float]:
    """The offset and gain that take the darker and the brighter half to their new levels."""
    half = len(levels) // 2
    dark, bright = levels[half // 2], levels[half + half // 2]
    in_dark, in_bright = _median(differences[:half]), _median(differences[half:])
    gain = np.clip((in_bright - in_dark) / max(bright - dark, 8), -MAX_GAIN, MAX_GAIN)
    return _median(differences - gain * levels), float(gain)


def _median(values: Change) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def find_patches(change: Change) -> list[Patch]:
    """The patches of a change map, less specks."""
    changed = (change > 0).astype(np.uint8)
    if cv2.countNonZero(changed) < MIN_PATCH_PIXELS:
        return []
    # Mostly only a clock or one figure has changed, so the rest is left out.
    from_x, from_y, across, down = cv2.boundingRect(changed)
    changed = changed[from_y : from_y + down, from_x : from_x + across]
    joined = cv2.dilate(changed, np.ones((JOIN_PIXELS, JOIN_PIXELS), np.uint8))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
    sizes = np.bincount(labels[changed > 0], minlength=count)
    height, width = change.shape
    patches = []
    for left, top, across, down, _ in stats[sizes >= MIN_PATCH_PIXELS].tolist():
        x, y, w, h = cv2.boundingRect(changed[top : top + down, left : left + across])
        x, y = from_x + left + x, from_y + top + y
        box = Box(x / width, y / height, (x + w) / width, (y + h) / height)
        patches.append(Patch(box, (slice(y, y + h), slice(x, x + w))))
    return patches
