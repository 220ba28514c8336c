"""Cut a timeline's pictures into overlapping windows, and keep those in which something moves."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from vedette.core.spans import Span
from vedette.perception.change import (
    DEFAULT_CHANGE,
    Change,
    ChangeSettings,
    change_between,
    find_patches,
    measure_change,
)
from vedette.perception.clocks import Clocks
from vedette.video.picture import Picture

SAMPLES_PER_S = 8
WINDOW_S = 2
WINDOW_SAMPLES = WINDOW_S * SAMPLES_PER_S
HOP_SAMPLES = SAMPLES_PER_S
# Verifiers see a window's place this long before it and after it, so a window comes that late.
EARLIER_S, LATER_S = 1.0, 1.5
EARLIER_SAMPLES, LATER_SAMPLES = round(EARLIER_S * SAMPLES_PER_S), round(LATER_S * SAMPLES_PER_S)
KEPT_SAMPLES = EARLIER_SAMPLES + WINDOW_SAMPLES + LATER_SAMPLES
# A file's last window takes the place of one that ends less than this before it.
FEW_SAMPLES = 3


@dataclass(frozen=True)
class WindowSettings:
    """What counts as motion within a window."""

    min_step_pixels: int = 3  # A patch moves between two samples if this many pixels change.
    # A light that comes on, or a cut, changes this much more than the steps around it. It is
    # activity, but must not outweigh what really moves.
    jump_ratio: float = 3.0
    jump_weight: float = 0.02


DEFAULT_WINDOWS = WindowSettings()


@dataclass(frozen=True)
class Window:
    """Up to two seconds with activity. Times count from the start of the file that it ends in."""

    start_s: float
    end_s: float
    pictures: list[Picture]  # Evenly spaced in time, so one picture may stand several times.
    energy: Change  # How much each pixel changed.
    motion_spans: list[Span]  # When each separate patch of it moved.
    overlaps_only: bool  # Whether the windows before and after it hold all its pictures.
    after_jumps: frozenset[Picture]  # Pictures that differ from the one before by a jump.
    is_last: bool  # Of its file.
    # From before and after it, as far as there are any. None comes from the next file.
    earlier: Picture
    later: Picture

    @property
    def active(self) -> Span:
        """The time from its first motion to its last."""
        firsts_s, lasts_s = zip(*self.motion_spans, strict=True)
        return min(firsts_s), max(lasts_s)


@dataclass(frozen=True)
class _Sample:
    picture: Picture
    change: Change | None  # Since the sample before; None if it is the same picture.


def _find_jumps(steps: dict[int, Change], ratio: float) -> list[int]:
    totals = [float(step.sum()) for step in steps.values()]
    return [
        n
        for at, n in enumerate(steps)
        if totals[at]
        > ratio * max(totals[max(at - 3, 0) : at] + totals[at + 1 : at + 4] or [np.inf])
    ]


class WindowCutter:
    """Cuts the pictures of one timeline into windows. A picture stands until the next one comes."""

    def __init__(
        self,
        clocks: Clocks,
        settings: WindowSettings = DEFAULT_WINDOWS,
        change: ChangeSettings = DEFAULT_CHANGE,
    ) -> None:
        self._clocks, self._settings, self._change = clocks, settings, change
        self._samples: deque[_Sample] = deque(maxlen=KEPT_SAMPLES)
        self.current: Picture | None = None
        self._slot = 0  # The next sample, counted from the start of the file.
        self._last_end_slot = 0

    @property
    def done_until_s(self) -> float:
        """Every window that ends by this time has been given."""
        return (self._slot - self._waiting) / SAMPLES_PER_S

    @property
    def done_picture(self) -> Picture | None:
        """The picture at `done_until_s`."""
        if not self._samples:
            return self.current
        return self._samples[max(len(self._samples) - 1 - self._waiting, 0)].picture

    @property
    def _waiting(self) -> int:
        return min(LATER_SAMPLES, self._slot - self._last_end_slot)

    @property
    def moving(self) -> bool:
        """Whether anything but a clock changed in the last few samples."""
        changes = (s.change for s in list(self._samples)[-FEW_SAMPLES:] if s.change is not None)
        patches = (patch for change in changes for patch in find_patches(change, self._change))
        return not all(self._clocks.explain(patch.box) for patch in patches)

    def add(self, picture: Picture) -> Iterator[Window]:
        """Take the next picture, and give the active windows that it completes."""
        if self.current is None:
            self._slot = max(0, math.floor(picture.time_s * SAMPLES_PER_S))
        yield from self._sample_until(picture.time_s)
        self.current = picture

    def end_file(self, duration_s: float) -> Iterator[Window]:
        """Close the file. If another one follows, its first window reaches back into this one."""
        yield from self._sample_until(duration_s)
        yield from self._last_windows(duration_s)
        self._slot = self._last_end_slot = 0

    def _sample_until(self, time_s: float) -> Iterator[Window]:
        if self.current is None:
            return
        # Sampling mid-slot keeps a frame's rounding errors from moving it to another slot.
        end_slot = math.ceil(time_s * SAMPLES_PER_S - 0.499)
        held_until_slot = self._slot + KEPT_SAMPLES + HOP_SAMPLES
        while self._slot < end_slot:
            if self._slot == held_until_slot:  # A long gap holds nothing more to see.
                self._slot = end_slot - 1
            previous = self._samples[-1].picture if self._samples else self.current
            is_new = previous is not self.current
            change = change_between(previous, self.current, self._change) if is_new else None
            if previous.grey.shape != self.current.grey.shape:
                # Boxes cannot span a change of the picture's shape.
                yield from self._last_windows(self._slot / SAMPLES_PER_S)
                self._samples.clear()
            self._samples.append(_Sample(self.current, change))
            self._slot += 1
            yield from self._hop(LATER_SAMPLES)

    def _last_windows(self, end_s: float) -> Iterator[Window]:
        for back in reversed(range(FEW_SAMPLES, LATER_SAMPLES)):
            yield from self._hop(back)
        yield from self._window(0, end_s, is_last=True)

    def _hop(self, back: int) -> Iterator[Window]:
        """The window that ended that many samples ago, if one did."""
        end = self._slot - back
        if end > 0 and end % HOP_SAMPLES == 0 and len(self._samples) >= WINDOW_SAMPLES + back:
            yield from self._window(back, end / SAMPLES_PER_S, is_last=False)

    def _window(self, back: int, end_s: float, is_last: bool) -> Iterator[Window]:
        end_slot = self._last_end_slot = self._slot - back
        so_far = list(self._samples)[: len(self._samples) - back]
        samples = so_far[-WINDOW_SAMPLES:]
        steps = {n: s.change for n, s in enumerate(samples) if n and s.change is not None}
        if not steps:
            return
        changed, jumps = next(iter(steps.values())), []
        if len(steps) > 1:
            # Comparing the two ends finds what moves too slowly to show from sample to sample.
            overall = measure_change(
                samples[0].picture.grey, samples[-1].picture.grey, self._change
            )
            jumps = _find_jumps(steps, self._settings.jump_ratio)
            weight = self._settings.jump_weight
            changed = np.sum([s * weight if n in jumps else s for n, s in steps.items()], 0)
            changed = np.maximum(changed, overall * weight if jumps else overall)
        energy = np.zeros(changed.shape, np.float32)
        start_s = (end_slot - len(samples)) / SAMPLES_PER_S
        motion_spans, least = [], self._settings.min_step_pixels
        for patch in find_patches(changed, self._change):
            moved = [
                n for n, change in steps.items() if np.count_nonzero(change[patch.area]) >= least
            ]
            if self._clocks.settings.could_be_text(patch.box):
                # A clock jumps once a second; a distant person moves from picture to picture.
                if not any(a in moved and b in moved and b - a < 6 for a, b in pairwise(steps)):
                    continue
                self._clocks.rule_out(patch.box)
                if self._clocks.explain(patch.box):
                    continue
            energy[patch.area] = changed[patch.area]
            moved = moved or [1, len(samples) - 1]
            first_s, last_s = (start_s + n / SAMPLES_PER_S for n in (moved[0] - 1, moved[-1] + 1))
            motion_spans.append((first_s, min(last_s, end_s)))
        if not motion_spans:
            return
        pictures = [sample.picture for sample in samples]
        after_jumps = frozenset(pictures[n] for n in jumps)
        overlaps_only = not is_last and end_slot % WINDOW_SAMPLES > 0
        yield Window(
            *(start_s, end_s, pictures, energy, motion_spans, overlaps_only, after_jumps, is_last),
            earlier=so_far[-WINDOW_SAMPLES - EARLIER_SAMPLES :][0].picture,
            later=self._samples[-1].picture,
        )
