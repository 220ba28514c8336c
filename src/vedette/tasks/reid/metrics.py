"""Rank-k and mean average precision, under the general and the cloth-changing protocol."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedette.tasks.reid.data import PersonImage

KEPT_RANKS = 5


@dataclass(frozen=True)
class Ranking:
    """One query's result. `best` holds the first few gallery images that the protocol allows."""

    query: PersonImage
    best: list[PersonImage]
    first_match: int
    average_precision: float


def rank_gallery(
    query: Sequence[PersonImage],
    gallery: Sequence[PersonImage],
    query_vectors: NDArray[np.float32],
    gallery_vectors: NDArray[np.float32],
    cloth_changing: bool,
) -> Iterator[Ranking]:
    """Rank the gallery for each query, by the dot product of their (images, features) vectors.

    The person's own images from the same camera are left out, and with `cloth_changing` those in
    the same outfit too. A query with no match left is skipped.
    """
    people, cameras, outfits = (
        np.array([getattr(image, name) for image in gallery])
        for name in ("person", "camera", "outfit")
    )
    for image, vector in zip(query, query_vectors, strict=True):
        is_easy = (cameras == image.camera) | (cloth_changing & (outfits == image.outfit))
        order = np.argsort(-(gallery_vectors @ vector), kind="stable")
        order = order[~((people == image.person) & is_easy)[order]]
        if len(ranks := np.flatnonzero(people[order] == image.person) + 1):
            precision = float(np.mean(np.arange(1, len(ranks) + 1) / ranks))
            yield Ranking(image, [gallery[n] for n in order[:KEPT_RANKS]], int(ranks[0]), precision)
