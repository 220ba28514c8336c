"""A moment is about two seconds of one active region: its times, box, motion and vector."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vedette.perception.cues import CUES, Cues, unknown_cues
from vedette.perception.encoder import DIMENSIONS, ClipEncoder, Vectors
from vedette.perception.motion import Flow, measure_motion
from vedette.perception.regions import Region, find_regions
from vedette.perception.windows import Window
from vedette.spans import Span
from vedette.video.images import to_jpeg
from vedette.video.picture import Picture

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
    """Parallel arrays: `facts` of dtype FACTS, unit `vectors` of shape (n, 512), and `cues`."""

    facts: NDArray[np.void]
    vectors: NDArray[np.float16]
    cues: Cues

    def __len__(self) -> int:
        return len(self.facts)

    def __getitem__(self, rows: slice | NDArray[np.bool_] | NDArray[np.intp]) -> "Moments":
        return Moments(self.facts[rows], self.vectors[rows], self.cues[rows])

    @property
    def are_still(self) -> NDArray[np.bool_]:
        return np.asarray(self.cues["still"] == 1)

    @property
    def moved_boxes(self) -> NDArray[np.float32]:
        return np.where(np.isnan(self.cues["moved"]), self.facts["box"], self.cues["moved"])

    def shifted(self, by_s: float) -> "Moments":
        facts = self.facts.copy()
        facts["start_s"] += by_s
        facts["end_s"] += by_s
        return Moments(facts, self.vectors, self.cues)

    @classmethod
    def join(cls, parts: Sequence["Moments"]) -> Self:
        return cls(
            _joined([part.facts for part in parts], FACTS),
            np.concatenate([np.empty((0, DIMENSIONS), np.float16), *(p.vectors for p in parts)]),
            _joined([part.cues for part in parts], CUES),
        )


def _joined(parts: list[NDArray[np.void]], rows: np.dtype[np.void]) -> NDArray[np.void]:
    """NumPy would compare the fields of each part, which takes far longer than copying it."""
    return np.frombuffer(bytearray().join(part.tobytes() for part in parts), rows)


@dataclass(frozen=True)
class PendingMoment:
    """A moment whose vector is still being computed. It holds no picture, so many can wait."""

    facts: NDArray[np.void]
    cues: Cues
    thumbnail: bytes
    vector: Future[Vectors]

    def result(self) -> Moments:
        return Moments(self.facts, self.vector.result()[None].astype(np.float16), self.cues)


def choose_regions(window: Window) -> list[tuple[Region, Flow]]:
    """The regions of a window that are worth encoding."""
    chosen = []
    regions = find_regions(window.energy, window.pictures[0].shorter_side_pixels)
    for rank, region in enumerate(regions):
        motion = (flow := measure_motion(window.pictures, region.box, window.after_jumps)).motion
        if rank and motion.speed < STILL_SPEED:
            continue
        is_erratic = motion.erratic > AGITATED_ERRATIC and motion.speed >= STILL_SPEED
        is_agitated = is_erratic or motion.downward > AGITATED_DOWNWARD
        if is_agitated or (rank < MAX_STEADY_REGIONS and not window.overlaps_only):
            chosen.append((region, flow))
    return chosen


def start_moment(
    pictures: Sequence[Picture], span: Span, region: Region, flow: Flow, encoder: ClipEncoder
) -> PendingMoment:
    facts, cues = np.array([(*span, region.box, *flow.motion)], FACTS), unknown_cues(1)
    cues["moved"], cues["ragged"], cues["slowing"] = region.moved, flow.ragged, flow.slowing
    shown = pictures[len(pictures) // 2].crop(region.box, THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    return PendingMoment(
        facts, cues, to_jpeg(shown, THUMBNAIL_QUALITY), encoder.submit(pictures, region)
    )
