"""An archive's stills in memory, so that a server compares a query with a month in an instant."""

import os
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from vedette.archive import Archive
from vedette.core.batches import batches
from vedette.perception import appearance, encoder

SHARD_STILLS = 1000
ROWS_IN_CACHE = 256
QUARTER_OF_MEMORY = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 4
OUTLINE = np.dtype(
    [("id", int), ("recording_id", int), ("start_s", float), ("end_s", float), ("moments", int)]
)

Vector = NDArray[np.float32]


@dataclass(frozen=True)
class _Shard:
    outlines: NDArray[np.void]
    appearances: NDArray[np.int8]
    actions: NDArray[np.int8]

    @property
    def id_range(self) -> tuple[int, int]:
        return int(self.outlines["id"][0]), int(self.outlines["id"][-1])

    @property
    def size(self) -> int:
        return sum(array.nbytes for array in vars(self).values())

    def compare(self, look: Vector, action: Vector | None) -> tuple[Vector, Vector]:
        actions = np.full(len(self.outlines), np.nan, np.float32)
        if action is not None and (counts := self.outlines["moments"]).any():
            firsts = (counts.cumsum() - counts)[counts > 0]
            actions[counts > 0] = np.maximum.reduceat(_times(self.actions, action), firsts)
        return _times(self.appearances, look), actions


class SearchIndex:
    """Holds about `max_bytes` of vectors. The rest are read from the archive for each search."""

    def __init__(self, max_bytes: int = QUARTER_OF_MEMORY) -> None:
        self._max_bytes = max_bytes
        self._shards: list[_Shard] = []
        self._lock = threading.Lock()

    def update(self, store: Archive) -> None:
        """Read the stills that are new, and again the shards that have lost any."""
        with self._lock, store.transaction(write=False):
            shards = self._shards
            if store.stills.count_up_to(_last_id(shards)) != sum(len(s.outlines) for s in shards):
                ids = store.stills.ids()
                shards = [fresh for shard in shards for fresh in _renewed(store, shard, ids)]
            # A last shard that is not full is filled up, or a watch would leave very many.
            is_short = bool(shards) and len(shards[-1].outlines) < SHARD_STILLS
            shards = shards[: len(shards) - is_short]
            room = self._max_bytes - sum(shard.size for shard in shards)
            new = _read(store, _last_id(shards) + 1)
            while room > 0 and (shard := next(new, None)):
                shards.append(shard)
                room -= shard.size
            self._shards = shards

    def compare(
        self, store: Archive, look: Vector, action: Vector | None
    ) -> tuple[NDArray[np.void], Vector, Vector]:
        """Every still's outline, its likeness to `look`, and its best moment's to `action`.

        A likeness is not a number where there is nothing to compare.
        """
        held, nothing = self._shards, np.empty(0, np.float32)
        parts = [(np.empty(0, OUTLINE), nothing, nothing)]
        for shard in chain(held, _read(store, _last_id(held) + 1)):
            parts.append((shard.outlines, *shard.compare(look, action)))
        outlines, looks, actions = map(np.concatenate, zip(*parts, strict=True))
        return outlines, looks, actions


def _read(store: Archive, first_id: int, last_id: int = 2**62) -> Iterator[_Shard]:
    for batch in batches(store.stills.vectors(first_id, last_id), SHARD_STILLS):
        *columns, appearances, actions = zip(*batch, strict=True)
        counts = [len(each) // encoder.DIMENSIONS for each in actions]
        yield _Shard(
            np.array(list(zip(*columns, counts, strict=True)), OUTLINE),
            np.frombuffer(b"".join(appearances), np.int8).reshape(-1, appearance.DIMENSIONS),
            np.frombuffer(b"".join(actions), np.int8).reshape(-1, encoder.DIMENSIONS),
        )


def _renewed(store: Archive, shard: _Shard, ids: NDArray[np.int64]) -> list[_Shard]:
    first, last = shard.id_range
    left = np.searchsorted(ids, last, side="right") - np.searchsorted(ids, first)
    return [shard] if left == len(shard.outlines) else list(_read(store, first, last))


def _last_id(shards: list[_Shard]) -> int:
    return shards[-1].id_range[1] if shards else 0


def _times(matrix: NDArray[np.int8], vector: Vector) -> Vector:
    """Widening a few rows at a time keeps them in the processor's cache."""
    result = np.empty(len(matrix), np.float32)
    for first in range(0, len(matrix), ROWS_IN_CACHE):
        rows = slice(first, first + ROWS_IN_CACHE)
        result[rows] = matrix[rows].astype(np.float32) @ vector
    return result
