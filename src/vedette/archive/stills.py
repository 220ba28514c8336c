"""What search looks through: a still picture of each stretch of activity, track and scene."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedette.archive.rows import LISTED, Table
from vedette.core.boxes import Box


@dataclass(frozen=True)
class Still:
    """`appearance` is the picture's vector. `actions` has one for each of the stretch's moments,
    and `moments` their facts. Vectors are in signed bytes.
    """

    recording_id: int
    track_id: int | None
    start_s: float
    end_s: float
    box: Box
    jpeg: bytes
    appearance: bytes = b""
    actions: bytes = b""
    moments: bytes = b""
    id: int | None = None


@dataclass(frozen=True)
class WaitingScene:
    recording_id: int
    start_s: float
    end_s: float
    jpeg: bytes
    id: int | None = None


class StillStore(Table[Still]):
    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection, "stills", Still)

    def expect(self, version: str) -> None:
        """Stills that were made in any other way are made again, from the stored pictures."""
        query = "SELECT version FROM stages WHERE name = 'stills'"
        if self._db.execute(query).fetchone() == (version,):
            return
        with self._db:
            for statement in (
                "BEGIN IMMEDIATE",
                "INSERT INTO waiting_scenes SELECT NULL, recording_id, start_s, end_s, jpeg "
                "FROM stills WHERE track_id IS NULL AND NOT length(actions)",
                "REPLACE INTO waiting_blocks SELECT id FROM blocks",
                "DELETE FROM stills",
            ):
                self._db.execute(statement)
            self._db.execute("REPLACE INTO stages VALUES ('stills', ?)", [version])

    def waiting_blocks(self) -> dict[int, list[int]]:
        """By recording, the blocks whose moments have no stills yet."""
        waiting: dict[int, list[int]] = {}
        query = "SELECT recording_id, block_id FROM waiting_blocks JOIN blocks ON id = block_id"
        for recording_id, block_id in self._db.execute(f"{query} ORDER BY block_id"):
            waiting.setdefault(recording_id, []).append(block_id)
        return waiting

    def finish_blocks(self, block_ids: Iterable[int]) -> bool:
        """False if any of them has been changed or removed since it was read."""
        rows = [[block_id] for block_id in block_ids]
        statement = "DELETE FROM waiting_blocks WHERE block_id = ?"
        return self._db.executemany(statement, rows).rowcount == len(rows)

    def waiting_tracks(self) -> list[int]:
        query = "SELECT track_id FROM crops EXCEPT SELECT track_id FROM stills"
        return [track_id for (track_id,) in self._db.execute(query)]

    def remove_scenes(self, recording_id: int, start_s: float, end_s: float) -> None:
        where = "WHERE recording_id = ? AND end_s >= ? AND start_s <= ?"
        for statement in (
            f"DELETE FROM waiting_scenes {where}",
            f"DELETE FROM stills {where} AND track_id IS NULL AND NOT length(actions)",
        ):
            self._db.execute(statement, (recording_id, start_s, end_s))

    def remake(self, recording_id: int) -> None:
        """Have the stills of a recording's moments made again."""
        for statement in (
            "DELETE FROM stills WHERE recording_id = ? AND length(actions)",
            "REPLACE INTO waiting_blocks SELECT id FROM blocks WHERE recording_id = ?",
        ):
            self._db.execute(statement, [recording_id])

    def runs_across(self, recording_id: int, start_s: float, end_s: float) -> bool:
        query = "SELECT 1 FROM stills WHERE recording_id = ? AND end_s >= ? AND start_s <= ?"
        found = self._db.execute(f"{query} AND length(actions)", (recording_id, start_s, end_s))
        return bool(found.fetchone())

    def count_up_to(self, last_id: int) -> int:
        query = "SELECT count(*) FROM stills INDEXED BY stills_by_track WHERE id <= ?"
        return int(self._db.execute(query, [last_id]).fetchone()[0])

    def ids(self) -> NDArray[np.int64]:
        """In order. The index is far smaller than the table."""
        rows = self._db.execute("SELECT id FROM stills INDEXED BY stills_by_track")
        return np.sort(np.fromiter((still_id for (still_id,) in rows), np.int64))

    def vectors(
        self, first_id: int, last_id: int
    ) -> Iterator[tuple[int, int, float, float, bytes, bytes]]:
        """Id, recording, start, end, appearance and actions."""
        columns = "id, recording_id, start_s, end_s, appearance, actions"
        query = f"SELECT {columns} FROM stills WHERE id BETWEEN ? AND ? ORDER BY id"
        return self._db.execute(query, (first_id, last_id))

    def with_ids(self, ids: Iterable[int]) -> list[Still]:
        return self._select(f"WHERE id IN {LISTED}", [json.dumps(list(ids))])
