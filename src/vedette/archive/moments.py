"""The moments of an archive, in blocks, with a picture of each."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vedette.archive.opinions import OpinionStore
from vedette.archive.rows import LISTED
from vedette.core.batches import batches
from vedette.perception.encoder import EXTRACTOR
from vedette.perception.moments import CUES, FACTS, Moments, join_opinions, unknown_cues

# Format 5 kept opinions after the cues, so CUES must never have that many numbers.
FORMAT_5_CUES, FORMAT_5_WIDTH = 7, 14


class MomentStore:
    """Only the moments of the extractor in use are ever read."""

    def __init__(self, connection: sqlite3.Connection, opinions: OpinionStore) -> None:
        self._db, self._opinions = connection, opinions

    def add(self, recording_id: int, moments: Moments, pictures: Sequence[bytes]) -> None:
        if moments:
            block_id = self._db.execute(
                "INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                (recording_id, EXTRACTOR, *_packed(moments)),
            ).lastrowid
            self._add_details(block_id or 0, moments, pictures)

    def keep(self, block_id: int, rows: NDArray[np.intp]) -> None:
        """Drop a block's other rows."""
        _, moments = self.block(block_id)
        pictures = [self.picture(block_id, row) for row in rows.tolist()]
        for table in ("incidents", "thumbnails", "opinions"):
            self._db.execute(f"DELETE FROM {table} WHERE block_id = ?", [block_id])
        if pictures:
            columns = "start_s, end_s, count, facts, vectors, cues"
            statement = f"UPDATE blocks SET ({columns}) = (?, ?, ?, ?, ?, ?) WHERE id = ?"
            self._db.execute(statement, (*_packed(moments[rows]), block_id))
            self._add_details(block_id, moments[rows], pictures)
        else:
            self._db.execute("DELETE FROM blocks WHERE id = ?", [block_id])

    def blocks(
        self, recording_id: int, start_s: float = -np.inf, end_s: float = np.inf
    ) -> Iterator[tuple[int, Moments]]:
        """In order, with their ids: the blocks of a recording that touch these times."""
        where = "recording_id = ? AND extractor = ? AND end_s >= ? AND start_s <= ?"
        return self._blocks(where, recording_id, EXTRACTOR, start_s, end_s)

    def joined(self, recording_id: int, blocks: int) -> Iterator[tuple[dict[int, int], Moments]]:
        """A recording's moments, that many blocks at a time, with the blocks' sizes by id."""
        rows = self._rows("recording_id = ? AND extractor = ?", recording_id, EXTRACTOR)
        for batch in batches(rows, blocks):
            ids, sizes, *packed = zip(*batch, strict=True)
            yield dict(zip(ids, sizes, strict=True)), self._unpacked(ids, sizes, *packed)

    def with_ids(self, block_ids: Sequence[int]) -> Iterator[tuple[int, Moments]]:
        return self._blocks(f"id IN {LISTED}", json.dumps(block_ids))

    def block(self, block_id: int) -> tuple[int, Moments]:
        """A block's recording id and moments."""
        query = "SELECT recording_id FROM blocks WHERE id = ?"
        (recording_id,) = self._db.execute(query, [block_id]).fetchone()
        return recording_id, dict(self._blocks("id = ?", block_id))[block_id]

    def between(self, recording_id: int, start_s: float, end_s: float) -> Moments:
        """Those whose middle lies between these times; failing that, those that touch them."""
        moments = Moments.join([block for _, block in self.blocks(recording_id, start_s, end_s)])
        starts_s, ends_s = moments.facts["start_s"], moments.facts["end_s"]
        is_inside = np.abs(starts_s + ends_s - start_s - end_s) <= end_s - start_s
        return moments[is_inside if is_inside.any() else (starts_s < end_s) & (ends_s > start_s)]

    def sample(self, blocks: int, count: int) -> Moments:
        """About `count` moments from at most that many blocks, evenly spread."""
        ids = list(self.sizes())
        spread = np.unique(np.linspace(0, len(ids) - 1, min(blocks, len(ids))).astype(int))
        moments = Moments.join([block for _, block in self.with_ids([ids[n] for n in spread])])
        return moments[:: max(1, len(moments) // count)]

    def sizes(self, camera_id: int | None = None) -> dict[int, int]:
        """How many moments each block holds, of one camera or of all."""
        rows = self._db.execute(
            "SELECT blocks.id, count FROM recordings JOIN blocks ON recording_id = recordings.id "
            "WHERE (?1 IS NULL OR camera_id = ?1) AND extractor = ?2 "
            "ORDER BY recordings.id, blocks.id",
            (camera_id, EXTRACTOR),
        )
        return dict(rows)

    def summaries(self) -> dict[int, tuple[int, int]]:
        """By recording, its number of moments and its last block: any change alters one."""
        query = "SELECT recording_id, sum(count), max(id) FROM blocks GROUP BY recording_id"
        return {row[0]: row[1:] for row in self._db.execute(query)}

    def counts(self) -> dict[int, int]:
        """How many moments each camera has, by its id."""
        rows = self._db.execute(
            "SELECT id, (SELECT coalesce(sum(count), 0) FROM recordings JOIN blocks "
            "ON recording_id = recordings.id WHERE camera_id = cameras.id AND extractor = ?) "
            "FROM cameras ORDER BY name",
            [EXTRACTOR],
        )
        return dict(rows)

    def picture(self, block_id: int, row: int) -> bytes:
        query = "SELECT jpeg FROM thumbnails WHERE block_id = ? AND row = ?"
        return bytes(self._db.execute(query, (block_id, row)).fetchone()[0])

    def _add_details(self, block_id: int, moments: Moments, pictures: Sequence[bytes]) -> None:
        rows = [(block_id, row, jpeg) for row, jpeg in enumerate(pictures)]
        self._db.executemany("INSERT INTO thumbnails VALUES (?, ?, ?)", rows)
        for name, values in moments.opinions.items():
            self._opinions.add(block_id, name, values)

    def _blocks(self, where: str, *values: object) -> Iterator[tuple[int, Moments]]:
        return ((row[0], self._unpacked(*zip(row))) for row in self._rows(where, *values))

    def _rows(self, where: str, *values: object) -> Iterator[tuple[int, int, bytes, bytes, bytes]]:
        chosen = f"SELECT id FROM blocks WHERE {where}"  # So that only ids are sorted.
        query = f"SELECT id, count, facts, vectors, cues FROM blocks WHERE id IN ({chosen})"
        return self._db.execute(f"{query} ORDER BY id", values)

    def _unpacked(self, *columns: Sequence[Any]) -> Moments:
        """From the columns that `_rows` gives, the moments of those blocks together."""
        ids, sizes, facts, vectors, cues = columns
        stored = self._opinions.of_blocks(ids)
        opinions = [
            (size, {name: values.reshape(size, -1) for name, values in stored[block_id].items()})
            for block_id, size in zip(ids, sizes, strict=True)
        ]
        return Moments(
            np.frombuffer(b"".join(facts), FACTS),
            np.frombuffer(b"".join(vectors), "<f2").reshape(sum(sizes), -1),
            np.frombuffer(b"".join(map(_fitted_cues, cues, sizes)), CUES),
            join_opinions(opinions),
        )


def _fitted_cues(packed: bytes, count: int) -> bytes:
    """Earlier formats stored other cues. Rewriting every block would double an archive."""
    if len(packed) == count * CUES.itemsize:
        return packed
    cues = unknown_cues(count).view("<f4").reshape(count, -1)
    stored = np.frombuffer(packed, "<f4").reshape(count, -1)
    stored = stored[:, :FORMAT_5_CUES] if stored.shape[1] == FORMAT_5_WIDTH else stored
    cues[:, : stored.shape[1]] = stored
    return cues.tobytes()


def _packed(moments: Moments) -> tuple[float, float, int, bytes, bytes, bytes]:
    span = float(moments.facts["start_s"].min()), float(moments.facts["end_s"].max())
    return (
        *span,
        len(moments),
        moments.facts.tobytes(),
        moments.vectors.tobytes(),
        moments.cues.tobytes(),
    )
