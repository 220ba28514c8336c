"""An archive's stills in memory, so that a server compares a query with a month in an instant."""

import threading
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedette.archive.store import Archive
from vedette.batches import batches
from vedette.perception import appearance, encoder

SHARD_STILLS = 20_000
ROWS_IN_CACHE = 256
OUTLINE = np.dtype(
    [("id", int), ("recording_id", int), ("start_s", float), ("end_s", float), ("moments", int)]
)


@dataclass(frozen=True)
class _Shard:
    outlines: NDArray[np.void]
    appearances: NDArray[np.int8]
    actions: NDArray[np.int8]


class SearchIndex:
    def __init__(self) -> None:
        self._shards: list[_Shard] = []
        self._lock = threading.Lock()

    def update(self, store: Archive) -> None:
        """Read the stills that are new, or all of them if any has gone."""
        with self._lock, store.transaction(write=False):
            shards = list(self._shards)
            if store.stills.count_up_to(_last_id(shards)) != sum(len(s.outlines) for s in shards):
                shards = self._shards = []
            rows = store.stills.vectors_after(_last_id(shards))
            for batch in batches(rows, SHARD_STILLS):
                shard = _Shard(
                    np.array(
                        [(*row[:4], len(row[5]) // encoder.DIMENSIONS) for row in batch], OUTLINE
                    ),
                    _matrix([row[4] for row in batch], appearance.DIMENSIONS),
                    _matrix([row[5] for row in batch], encoder.DIMENSIONS),
                )
                if shards and len(shards[-1].outlines) < SHARD_STILLS / 10:
                    pairs = zip(vars(shards.pop()).values(), vars(shard).values(), strict=True)
                    shard = _Shard(*map(np.concatenate, pairs))
                shards = [*shards, shard]
            self._shards = shards

    def compare(
        self, look: NDArray[np.float32] | None, action: NDArray[np.float32] | None
    ) -> tuple[NDArray[np.void], NDArray[np.float32], NDArray[np.float32]]:
        """Every still's outline, its likeness to `look`, and its best moment's to `action`.

        A likeness is not a number where there is nothing to compare.
        """
        shards = self._shards
        outlines = np.concatenate([np.empty(0, OUTLINE), *(shard.outlines for shard in shards)])
        looks, actions = np.full((2, len(outlines)), np.nan, np.float32)
        if shards and look is not None:
            looks = np.concatenate([_times(shard.appearances, look) for shard in shards])
        if shards and action is not None and (counts := outlines["moments"]).any():
            each = np.concatenate([_times(shard.actions, action) for shard in shards])
            actions[counts > 0] = np.maximum.reduceat(each, (counts.cumsum() - counts)[counts > 0])
        return outlines, looks, actions


def _last_id(shards: list[_Shard]) -> int:
    return int(shards[-1].outlines["id"][-1]) if shards else 0


def _matrix(rows: list[bytes], width: int) -> NDArray[np.int8]:
    return np.frombuffer(b"".join(rows), np.int8).reshape(-1, width)


def _times(matrix: NDArray[np.int8], vector: NDArray[np.float32]) -> NDArray[np.float32]:
    """Widening a few rows at a time keeps them in the processor's cache."""
    result = np.empty(len(matrix), np.float32)
    for first in range(0, len(matrix), ROWS_IN_CACHE):
        rows = slice(first, first + ROWS_IN_CACHE)
        result[rows] = matrix[rows].astype(np.float32) @ vector
    return result
