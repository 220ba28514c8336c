"""What differs between two pictures, once noise, trembling and changing light are taken out."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary, ref

import cv2
import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import Box
from vedette.video.picture import Picture, Pixels, resize

NEIGHBOURS = np.ones((3, 3), np.uint8)
SAMPLE = np.s_[2::5, 2::5]


@dataclass(frozen=True)
class ChangeSettings:
    """What counts as a change between two pictures. Thresholds are in grey levels."""

    # The threshold's floor follows the contrast, so that dark footage still counts.
    floor_per_contrast: float = 0.06
    min_floor: float = 2.5
    max_floor: float = 9.0
    noise_sigmas: float = 5.0  # The threshold, where noise lifts it above its floor.
    # Above this the spread comes from a picture that moves all over, and is not noise.
    max_threshold: float = 24.0
    max_light_gain: float = 0.3  # The largest change of contrast that is put down to the light.
    # An edge that is in both pictures may change by this share of its contrast: cameras tremble.
    tremble: float = 0.12
    min_patch_pixels: int = 8  # Anything smaller is a speck.
    join_pixels: int = 7  # Changed pixels this close belong to one patch.


DEFAULT_CHANGE = ChangeSettings()

Change = NDArray[np.float32]
_changes: WeakKeyDictionary[Picture, tuple[ref[Picture], ChangeSettings, Change]] = (
    WeakKeyDictionary()
)


@dataclass(frozen=True)
class Patch:
    """Changed pixels that lie together. `area` indexes the change map that they came from."""

    box: Box
    area: tuple[slice, slice]


def measure_change(
    before: Pixels, after: Pixels, settings: ChangeSettings = DEFAULT_CHANGE
) -> Change:
    """Give the change map of two grey pictures, in the shape of `after`.

    It says by how many grey levels each pixel changed, and is zero where that is only noise.
    """
    if before.shape != after.shape:
        before = resize(before, after.shape[1], after.shape[0])
    if cv2.norm(before, after, cv2.NORM_INF) == 0:
        return np.zeros(after.shape, np.float32)
    difference = cv2.blur(cv2.subtract(after, before, dtype=cv2.CV_32F), (3, 3))
    levels = cv2.blur(cv2.addWeighted(before, 0.5, after, 0.5, 0), (3, 3))
    by_level = np.argsort(levels[SAMPLE], axis=None, kind="stable")
    sampled_levels = levels[SAMPLE].ravel()[by_level].astype(np.float32)
    sampled_differences = difference[SAMPLE].ravel()[by_level].astype(np.float32)
    offset, gain = _light_change(sampled_levels, sampled_differences, settings.max_light_gain)
    strength = np.abs(difference - levels * np.float32(gain) - np.float32(offset))

    noise_sigma = _median(strength[SAMPLE].ravel()) / 0.6745
    contrast = sampled_levels[-len(by_level) // 50] - sampled_levels[len(by_level) // 50]
    floor = min(max(settings.floor_per_contrast * contrast, settings.min_floor), settings.max_floor)
    wanted = max(floor, settings.noise_sigmas * noise_sigma)
    threshold = np.float32(min(wanted, settings.max_threshold))
    edges = [cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, NEIGHBOURS) for grey in (before, after)]
    tremble = np.minimum(*edges) * np.float32(settings.tremble)
    return np.asarray(strength * (strength > threshold + tremble), np.float32)


def change_between(before: Picture, after: Picture, settings: ChangeSettings) -> Change:
    """Give the change map of two pictures' small grey copies."""
    # The gate and the windows ask about the same keyframes, so the answer is kept with `after`.
    known = _changes.get(after)
    if known is None or known[0]() is not before or known[1] is not settings:
        change = measure_change(before.grey, after.grey, settings)
        known = _changes[after] = ref(before), settings, change
    return known[2]


def _light_change(levels: Change, differences: Change, max_gain: float) -> tuple[float, float]:
    """The offset and gain that take the darker and the brighter half to their new levels."""
    half = len(levels) // 2
    dark, bright = levels[half // 2], levels[half + half // 2]
    in_dark, in_bright = _median(differences[:half]), _median(differences[half:])
    gain = np.clip((in_bright - in_dark) / max(bright - dark, 8), -max_gain, max_gain)
    return _median(differences - gain * levels), float(gain)


def _median(values: Change) -> float:
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def find_patches(change: Change, settings: ChangeSettings = DEFAULT_CHANGE) -> list[Patch]:
    """Group the changed pixels of a change map into connected patches, leaving out specks."""
    changed = (change > 0).astype(np.uint8)
    if cv2.countNonZero(changed) < settings.min_patch_pixels:
        return []
    # Mostly only a clock or one figure has changed, so the rest is left out.
    from_x, from_y, across, down = cv2.boundingRect(changed)
    changed = changed[from_y : from_y + down, from_x : from_x + across]
    joined = cv2.dilate(changed, np.ones((settings.join_pixels, settings.join_pixels), np.uint8))
    count, labels, stats, _ = cv2.connectedComponentsWithStats(joined)
    sizes = np.bincount(labels[changed > 0], minlength=count)
    height, width = change.shape
    patches = []
    for left, top, across, down, _ in stats[sizes >= settings.min_patch_pixels].tolist():
        x, y, w, h = cv2.boundingRect(changed[top : top + down, left : left + across])
        x, y = from_x + left + x, from_y + top + y
        box = Box(x / width, y / height, (x + w) / width, (y + h) / height)
        patches.append(Patch(box, (slice(y, y + h), slice(x, x + w))))
    return patches
