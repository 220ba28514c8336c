"""What each verifier and each action model said of a block of moments, apart from the moments."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from vedette.archive.rows import LISTED

# An action model's opinions are named by this and the digest of its file.
MODEL = "model "


class OpinionStore:
    """A block on which a verifier has said nothing has no row. Its recording holds the version."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def add(self, block_id: int, name: str, values: NDArray[np.floating]) -> None:
        """`values` has a row for each moment. Nothing is stored if the block has since lost any."""
        self._db.execute(
            "REPLACE INTO opinions SELECT id, ?, ? FROM blocks WHERE id = ? AND count = ?",
            (name, values.astype("<f4").tobytes(), block_id, len(values)),
        )

    def remove(self, recording_id: int, name: str) -> None:
        """A verifier's, whichever kinds they are about."""
        blocks = "SELECT id FROM blocks WHERE recording_id = ?1"
        is_named = "(name = ?2 OR name GLOB ?2 || ' *')"
        statement = f"DELETE FROM opinions WHERE block_id IN ({blocks}) AND {is_named}"
        self._db.execute(statement, (recording_id, name))

    def of_blocks(self, block_ids: Iterable[int]) -> dict[int, dict[str, NDArray[np.float32]]]:
        """By block and name, row after row."""
        found: dict[int, dict[str, NDArray[np.float32]]] = defaultdict(dict)
        query = f"SELECT block_id, name, packed FROM opinions WHERE block_id IN {LISTED}"
        for block_id, name, packed in self._db.execute(query, [json.dumps(list(block_ids))]):
            found[block_id][name] = np.frombuffer(packed, "<f4")
        return found

    def waiting(self, name: str) -> dict[int, list[int]]:
        """By recording, the blocks that a model has not scored."""
        waiting: dict[int, list[int]] = {}
        for recording_id, block_id in self._db.execute(
            "SELECT recording_id, id FROM blocks WHERE NOT EXISTS "
            "(SELECT 1 FROM opinions WHERE block_id = id AND name = ?) ORDER BY +id",
            [name],
        ):
            waiting.setdefault(recording_id, []).append(block_id)
        return waiting

    def keep_only_models(self, names: Iterable[str]) -> None:
        statement = f"DELETE FROM opinions WHERE name GLOB '{MODEL}*' AND name NOT IN {LISTED}"
        self._db.execute(statement, [json.dumps(list(names))])
