"""A moment is about two seconds of one active region: its times, box, motion and vector."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from vedette.core.spans import Span
from vedette.perception.encoder import DIMENSIONS, EXTRACTOR, Vectors
from vedette.perception.motion import Flow
from vedette.perception.regions import Region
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
# What was not measured is not a number. Archives store these rows too; add fields only at the end.
CUES = np.dtype(
    [
        ("moved", "<f4", 4),  # The box that holds most of its motion.
        ("ragged", "<f4"),
        ("slowing", "<f4"),
        ("still", "<f4"),  # 1 for a follow-up, which shows one picture.
        ("pictures", "<f4"),  # How many different ones it has.
    ]
)
THUMBNAIL_SIDE, THUMBNAIL_QUALITY = 160, 70

Cues = NDArray[np.void]
# Stored with each recording. Raise the number with any change to which moments are made or to what
# they hold, and `scan` reads the files again.
VERSION = f"{EXTRACTOR}/1"


def unknown_cues(count: int) -> Cues:
    return np.full((count, CUES.itemsize // 4), np.nan, "<f4").view(CUES)[:, 0]


@dataclass(frozen=True)
class Moments:
    """Parallel arrays: `facts` of dtype FACTS, unit `vectors` of shape (n, 512), and `cues`.

    `opinions` has an array of shape (n, fields) for each verifier or model that has judged any of
    them, with rows that are not a number for the others.
    """

    facts: NDArray[np.void]
    vectors: NDArray[np.float16]
    cues: Cues
    opinions: Mapping[str, NDArray[np.float32]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.facts)

    def __getitem__(self, rows: slice | NDArray[np.bool_] | NDArray[np.intp]) -> "Moments":
        opinions = {name: values[rows] for name, values in self.opinions.items()}
        return Moments(self.facts[rows], self.vectors[rows], self.cues[rows], opinions)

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
        return replace(self, facts=facts)

    @classmethod
    def join(cls, parts: Sequence["Moments"]) -> Self:
        return cls(
            _joined([part.facts for part in parts], FACTS),
            np.concatenate([np.empty((0, DIMENSIONS), np.float16), *(p.vectors for p in parts)]),
            _joined([part.cues for part in parts], CUES),
            join_opinions([(len(part), part.opinions) for part in parts]),
        )


def join_opinions(
    parts: Sequence[tuple[int, Mapping[str, NDArray[np.float32]]]],
) -> dict[str, NDArray[np.float32]]:
    """From each part's number of moments and its opinions. Of two widths, the later one counts."""
    joined: dict[str, NDArray[np.float32]] = {}
    first, total = 0, sum(count for count, _ in parts)
    for count, opinions in parts:
        for name, values in opinions.items():
            if name not in joined or joined[name].shape[1] != values.shape[1]:
                joined[name] = np.full((total, values.shape[1]), np.nan, np.float32)
            joined[name][first : first + count] = values
        first += count
    return joined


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


def start_moment(
    pictures: Sequence[Picture], span: Span, region: Region, flow: Flow, vector: Future[Vectors]
) -> PendingMoment:
    facts, cues = np.array([(*span, region.box, *flow.motion)], FACTS), unknown_cues(1)
    cues["moved"], cues["ragged"], cues["slowing"] = region.moved, flow.ragged, flow.slowing
    cues["pictures"] = len(set(pictures))
    shown = pictures[len(pictures) // 2].crop(region.box, THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    return PendingMoment(facts, cues, to_jpeg(shown, THUMBNAIL_QUALITY), vector)
