"""A moment is about two seconds of one active region: its times, box, motion and vector."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vedette.perception.encoder import DIMENSIONS, ClipEncoder, Vectors
from vedette.perception.motion import Motion, measure_motion
from vedette.perception.regions import Region, find_regions
from vedette.perception.windows import Window
from vedette.video.images import to_jpeg

# Archives store these rows as they are, so a change here needs a migration.
FACTS = np.dtype(
    [
        ("start_s", "<f8"),
        ("end_s", "<f8"),
        ("box", "<f4", 4),
        ("speed", "<f4"),
        ("downward", "<f4"),
        ("erratic", "<f4"),
    ]
)
# Steady motion, such as walking, is encoded in every other window and in fewer regions.
MAX_STEADY_REGIONS = 2
AGITATED_ERRATIC, AGITATED_DOWNWARD = 0.3, 0.3
STILL_SPEED = 0.04  # Below this a region only flickers; the strongest one is still encoded.
THUMBNAIL_SIDE, THUMBNAIL_QUALITY = 160, 70


@dataclass(frozen=True)
class Moments:
    """Moments as parallel arrays: `facts` of dtype FACTS, and unit `vectors` of shape (n, 512)."""

    facts: NDArray[np.void]
    vectors: NDArray[np.float16]

    def __len__(self) -> int:
        return len(self.facts)

    def __getitem__(self, rows: slice | NDArray[np.bool_] | NDArray[np.intp]) -> "Moments":
        return Moments(self.facts[rows], self.vectors[rows])

    def shifted(self, by_s: float) -> "Moments":
        facts = self.facts.copy()
        facts["start_s"] += by_s
        facts["end_s"] += by_s
        return Moments(facts, self.vectors)

    @classmethod
    def join(cls, parts: Sequence["Moments"]) -> Self:
        return cls(
            np.concatenate([np.empty(0, FACTS), *(part.facts for part in parts)]),
            np.concatenate([np.empty((0, DIMENSIONS), np.float16), *(p.vectors for p in parts)]),
        )


@dataclass(frozen=True)
class PendingMoment:
    """A moment whose vector is still being computed. It holds no picture, so many can wait."""

    facts: NDArray[np.void]
    thumbnail: bytes
    vector: Future[Vectors]

    def result(self) -> Moments:
        return Moments(self.facts, self.vector.result()[None].astype(np.float16))


def choose_regions(window: Window) -> list[tuple[Region, Motion]]:
    """The regions of a window that are worth encoding."""
    chosen = []
    regions = find_regions(window.energy, window.pictures[0].shorter_side_pixels)
    for rank, region in enumerate(regions):
        motion = measure_motion(window.pictures, region.box, window.after_jumps)
        if rank and motion.speed < STILL_SPEED:
            continue
        is_erratic = motion.erratic > AGITATED_ERRATIC and motion.speed >= STILL_SPEED
        is_agitated = is_erratic or motion.downward > AGITATED_DOWNWARD
        if is_agitated or (rank < MAX_STEADY_REGIONS and not window.overlaps_only):
            chosen.append((region, motion))
    return chosen


def start_moments(window: Window, encoder: ClipEncoder) -> list[PendingMoment]:
    moments = []
    for region, motion in choose_regions(window):
        facts = np.array([(window.start_s, window.end_s, region.box, *motion)], FACTS)
        vector = encoder.submit(window.pictures, region)
        moments.append(PendingMoment(facts, _thumbnail(window, region), vector))
    return moments


def _thumbnail(window: Window, region: Region) -> bytes:
    picture = window.pictures[len(window.pictures) // 2]
    return to_jpeg(picture.crop(region.box, THUMBNAIL_SIDE, THUMBNAIL_SIDE), THUMBNAIL_QUALITY)
