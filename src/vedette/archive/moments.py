"""The moments of an archive, in blocks, with a picture of each."""

import json
import sqlite3
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from vedette.archive.rows import LISTED
from vedette.core.batches import batches
from vedette.perception.encoder import EXTRACTOR
from vedette.perception.moments import CUES, FACTS, Moments, unknown_cues

UNKNOWN_CUES = unknown_cues(1).tobytes()


class MomentStore:
    """Only the moments of the extractor in use are ever read."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def add(self, recording_id: int, moments: Moments, pictures: Sequence[bytes]) -> None:
        if moments:
            block_id = self._db.execute(
                "INSERT INTO blocks VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                (recording_id, EXTRACTOR, *_packed(moments)),
            ).lastrowid
            self._add_pictures(block_id, pictures)

    def keep(self, block_id: int, rows: NDArray[np.intp]) -> None:
        """Drop a block's other rows. Its recording's stills show them, and are made again."""
        recording_id, moments = self.block(block_id)
        pictures = [self.picture(block_id, row) for row in rows.tolist()]
        for table in ("candidates", "thumbnails", "action_scores"):
            self._db.execute(f"DELETE FROM {table} WHERE block_id = ?", [block_id])
        if pictures:
            columns = "start_s, end_s, count, facts, vectors, cues"
            statement = f"UPDATE blocks SET ({columns}) = (?, ?, ?, ?, ?, ?) WHERE id = ?"
            self._db.execute(statement, (*_packed(moments[rows]), block_id))
            self._add_pictures(block_id, pictures)
        else:
            self._db.execute("DELETE FROM blocks WHERE id = ?", [block_id])
        for statement in (
            "DELETE FROM stills WHERE recording_id = ? AND length(actions)",
            "REPLACE INTO waiting_blocks SELECT id FROM blocks WHERE recording_id = ?",
        ):
            self._db.execute(statement, [recording_id])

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
            ids, *packed = zip(*batch, strict=True)
            sizes = [len(facts) // FACTS.itemsize for facts in packed[0]]
            yield dict(zip(ids, sizes, strict=True)), _unpacked(*map(b"".join, packed))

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

    def sizes(self, camera: str | None = None) -> dict[int, int]:
        """How many moments each block holds, of one camera or of all."""
        rows = self._db.execute(
            "SELECT blocks.id, count FROM recordings JOIN blocks ON recording_id = recordings.id "
            "WHERE (?1 IS NULL OR camera = ?1) AND extractor = ?2 "
            "ORDER BY recordings.id, blocks.id",
            (camera, EXTRACTOR),
        )
        return dict(rows)

    def summaries(self) -> dict[int, tuple[int, int]]:
        """By recording, its number of moments and its last block: any change alters one."""
        query = "SELECT recording_id, sum(count), max(id) FROM blocks GROUP BY recording_id"
        return {row[0]: row[1:] for row in self._db.execute(query)}

    def counts(self) -> dict[str, int]:
        """How many moments each camera has."""
        rows = self._db.execute(
            "SELECT name, (SELECT coalesce(sum(count), 0) FROM recordings JOIN blocks "
            "ON recording_id = recordings.id WHERE camera = name AND extractor = ?) "
            "FROM cameras ORDER BY name",
            [EXTRACTOR],
        )
        return dict(rows)

    def picture(self, block_id: int, row: int) -> bytes:
        query = "SELECT jpeg FROM thumbnails WHERE block_id = ? AND row = ?"
        return bytes(self._db.execute(query, (block_id, row)).fetchone()[0])

    def _add_pictures(self, block_id: int | None, pictures: Sequence[bytes]) -> None:
        rows = [(block_id, row, jpeg) for row, jpeg in enumerate(pictures)]
        self._db.executemany("INSERT INTO thumbnails VALUES (?, ?, ?)", rows)

    def _blocks(self, where: str, *values: object) -> Iterator[tuple[int, Moments]]:
        return ((row[0], _unpacked(*row[1:])) for row in self._rows(where, *values))

    def _rows(self, where: str, *values: object) -> Iterator[tuple[int, bytes, bytes, bytes]]:
        chosen = f"SELECT id FROM blocks WHERE {where}"  # So that only ids are sorted.
        query = f"SELECT id, facts, vectors, cues FROM blocks WHERE id IN ({chosen}) ORDER BY id"
        for block_id, facts, vectors, cues in self._db.execute(query, values):
            yield block_id, facts, vectors, cues or UNKNOWN_CUES * (len(facts) // FACTS.itemsize)


def _packed(moments: Moments) -> tuple[float, float, int, bytes, bytes, bytes]:
    span = float(moments.facts["start_s"].min()), float(moments.facts["end_s"].max())
    return (
        *span,
        len(moments),
        moments.facts.tobytes(),
        moments.vectors.tobytes(),
        moments.cues.tobytes(),
    )


def _unpacked(packed_facts: bytes, vectors: bytes, packed_cues: bytes) -> Moments:
    facts, cues = np.frombuffer(packed_facts, FACTS), np.frombuffer(packed_cues, CUES)
    return Moments(facts, np.frombuffer(vectors, "<f2").reshape(len(facts), -1), cues)
