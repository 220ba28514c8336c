"""What each action model said of each block of moments."""

import json
import sqlite3
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from vedette.archive.rows import LISTED


class ActionStore:
    """A model is known by the digest of its file."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def add(self, block_id: int, model: str, scores: NDArray[np.floating]) -> None:
        """Stores nothing if the block has lost moments since it was read."""
        self._db.execute(
            "REPLACE INTO action_scores SELECT id, ?, ? FROM blocks WHERE id = ? AND count = ?",
            (model, scores.astype("<f4").tobytes(), block_id, len(scores)),
        )

    def scores(self, block_id: int, model: str) -> NDArray[np.float32]:
        """Row after row; a lone not-a-number if there are none."""
        query = "SELECT scores FROM action_scores WHERE block_id = ? AND model = ?"
        row = self._db.execute(query, (block_id, model)).fetchone()
        return np.frombuffer(row[0], "<f4") if row else np.full(1, np.nan, np.float32)

    def waiting(self, model: str) -> dict[int, list[int]]:
        """By recording, the blocks that the model has not scored."""
        waiting: dict[int, list[int]] = {}
        for recording_id, block_id in self._db.execute(
            "SELECT recording_id, id FROM blocks WHERE NOT EXISTS "
            "(SELECT 1 FROM action_scores WHERE block_id = id AND model = ?) ORDER BY +id",
            [model],
        ):
            waiting.setdefault(recording_id, []).append(block_id)
        return waiting

    def keep_only(self, models: Iterable[str]) -> None:
        statement = f"DELETE FROM action_scores WHERE model NOT IN {LISTED}"
        self._db.execute(statement, [json.dumps(list(models))])
