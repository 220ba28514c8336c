"""The tracks of an archive, with their paths, crops and descriptions."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from vedette.archive.rows import LISTED
from vedette.core.batches import batches
from vedette.core.boxes import Box
from vedette.perception.people.detector import Label
from vedette.perception.people.tracks import (
    PATH,
    TrackPath,
    TrackUpdate,
    passes_through,
    without_rests,
)

# Tracks must share at least this long to count as seen together.
TOGETHER_S = 0.25


@dataclass(frozen=True)
class StoredTrack:
    """`start_s` is in its first recording, and `end_s` in its last."""

    id: int
    label: Label
    score: float
    camera: str
    recording_id: int
    start_s: float
    last_recording_id: int
    end_s: float


@dataclass(frozen=True)
class StoredPath:
    track_id: int
    label: Label
    recording_id: int
    rows: TrackPath


class TrackStore:
    def __init__(self, connection: sqlite3.Connection) -> None:
        self._db = connection

    def save(self, recording_id: int, update: TrackUpdate, track_id: int | None) -> int:
        """Start a track, or extend the one with `track_id`. Returns its id."""
        (track_id,) = self._db.execute(
            "INSERT INTO tracks VALUES (?, ?, ?) ON CONFLICT DO UPDATE "
            "SET score = max(score, excluded.score) RETURNING id",
            (track_id, update.label, float(update.path["score"].max())),
        ).fetchall()[0]
        assert isinstance(track_id, int)
        before = [path.rows for path in self.paths(recording_id, track_id)]
        self.save_path(track_id, recording_id, np.concatenate([*before, update.path]))
        query = "SELECT serial FROM crops WHERE track_id = ?"
        stored = {serial for (serial,) in self._db.execute(query, [track_id])}
        wanted = {crop.serial for crop in update.crops}
        self._db.executemany(
            "DELETE FROM crops WHERE track_id = ? AND serial = ?",
            [(track_id, serial) for serial in stored - wanted],
        )
        self._db.executemany(
            "INSERT INTO crops VALUES (?, ?, ?, ?, ?, ?)",
            [
                (track_id, crop.serial, recording_id, crop.time_s, crop.quality, crop.jpeg)
                for crop in update.crops
                # An older one that is not there has been forgotten.
                if crop.serial not in stored and crop.time_s >= update.path["time_s"][0]
            ],
        )
        return track_id

    def save_path(self, track_id: int, recording_id: int, rows: TrackPath) -> None:
        rows = without_rests(rows)
        self._db.execute(
            "INSERT INTO paths VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
            "SET start_s = excluded.start_s, end_s = excluded.end_s, rows = excluded.rows",
            (track_id, recording_id, *rows["time_s"][[0, -1]].tolist(), rows.tobytes()),
        )

    def clear(self, recording_id: int) -> None:
        """A track that also has a part in another recording keeps that part."""
        self._db.execute("DELETE FROM crops WHERE recording_id = ?", [recording_id])
        self._db.execute("DELETE FROM paths WHERE recording_id = ?", [recording_id])

    def find(
        self, label: Label | None = None, ids: Iterable[int] | None = None
    ) -> list[StoredTrack]:
        own_paths = "FROM paths WHERE track_id = tracks.id"
        chosen = "" if ids is None else "AND tracks.id IN (SELECT value FROM json_each(:ids))"
        rows = self._db.execute(
            "SELECT tracks.id, label, score, camera, first.recording_id, first.start_s, "
            "last.recording_id, last.end_s FROM tracks "
            f"JOIN paths first ON first.rowid = (SELECT min(rowid) {own_paths}) "
            f"JOIN paths last ON last.rowid = (SELECT max(rowid) {own_paths}) "
            "JOIN recordings ON recordings.id = first.recording_id "
            f"WHERE (:label IS NULL OR label = :label) {chosen} ORDER BY tracks.id",
            {"label": label, "ids": json.dumps(list(ids or ()))},
        )
        return [StoredTrack(*row) for row in rows]

    def ids_in(self, recording_ids: Sequence[int]) -> set[int]:
        query = f"SELECT track_id FROM paths WHERE recording_id IN {LISTED}"
        return {track_id for (track_id,) in self._db.execute(query, [json.dumps(recording_ids)])}

    def paths(
        self,
        recording_id: int | None = None,
        track_id: int | None = None,
        start_s: float = -np.inf,
        end_s: float = np.inf,
    ) -> list[StoredPath]:
        given = {"recording_id": recording_id, "track_id": track_id}
        where = "".join(f"{name} = :{name} AND " for name in given if given[name] is not None)
        rows = self._db.execute(
            "SELECT track_id, label, recording_id, rows FROM paths JOIN tracks ON id = track_id "
            f"WHERE {where} start_s <= :end_s AND end_s >= :start_s ORDER BY paths.rowid",
            given | {"start_s": start_s, "end_s": end_s},
        )
        return [StoredPath(a, b, c, np.frombuffer(packed, PATH)) for a, b, c, packed in rows]

    def inside(self, recording_id: int, box: Box, start_s: float, end_s: float) -> list[int]:
        """The tracks that are in a box at some time in a stretch."""
        paths = self.paths(recording_id, None, start_s, end_s)
        return [path.track_id for path in paths if passes_through(path.rows, box, start_s, end_s)]

    def cut(self, path: StoredPath, start_s: float, end_s: float) -> None:
        """Remove a stretch of a path, with its crops."""
        key = (path.track_id, path.recording_id)
        self._db.execute(
            "DELETE FROM crops WHERE track_id = ? AND recording_id = ? AND time_s BETWEEN ? AND ?",
            (*key, start_s, end_s),
        )
        self._db.execute("DELETE FROM stills WHERE track_id = ?", [path.track_id])
        kept = path.rows[(path.rows["time_s"] < start_s) | (path.rows["time_s"] > end_s)]
        if len(kept):
            self.save_path(*key, kept)
        else:
            for table in ("crops", "paths"):
                self._db.execute(
                    f"DELETE FROM {table} WHERE track_id = ? AND recording_id = ?", key
                )

    def seen_with(self, track_id: int) -> set[int]:
        rows = self._db.execute(
            "SELECT other.track_id FROM paths own JOIN paths other USING (recording_id) "
            "WHERE own.track_id = ? AND other.track_id != own.track_id "
            "AND min(own.end_s, other.end_s) - max(own.start_s, other.start_s) >= ?",
            (track_id, TOGETHER_S),
        )
        return {other for (other,) in rows}

    def crops(self, track_id: int, limit: int = -1) -> list[bytes]:
        """JPEG files, best first."""
        query = "SELECT jpeg FROM crops WHERE track_id = ? ORDER BY quality DESC LIMIT ?"
        return [jpeg for (jpeg,) in self._db.execute(query, (track_id, limit))]

    def undescribed(self, descriptor: str) -> list[int]:
        rows = self._db.execute(
            "SELECT id FROM tracks WHERE label = 'person' "
            "AND id NOT IN (SELECT track_id FROM descriptions WHERE descriptor = ?) "
            "AND EXISTS (SELECT 1 FROM crops WHERE track_id = id)",
            [descriptor],
        )
        return [track_id for (track_id,) in rows]

    def describe(self, track_id: int, descriptor: str, vectors: NDArray[np.float32]) -> None:
        """`vectors` has a row for each crop."""
        packed = (array.astype("<f2").tobytes() for array in (vectors.mean(axis=0), vectors))
        self._db.execute(
            "REPLACE INTO descriptions SELECT NULL, id, ?, ?, ? FROM tracks WHERE id = ?",
            (descriptor, *packed, track_id),
        )

    def mean_vectors(
        self, descriptor: str, count: int
    ) -> Iterator[tuple[Sequence[int], NDArray[np.float16]]]:
        """That many at a time, with their tracks' ids."""
        query = "SELECT track_id, mean FROM descriptions WHERE descriptor = ?"
        for batch in batches(self._db.execute(query, [descriptor]), count):
            ids, means = zip(*batch, strict=True)
            yield ids, np.frombuffer(b"".join(means), "<f2").reshape(len(ids), -1)

    def crop_vectors(self, track_id: int) -> NDArray[np.float32]:
        query = "SELECT length(mean) / 2, crops FROM descriptions WHERE track_id = ?"
        width, packed = self._db.execute(query, [track_id]).fetchone()
        return np.frombuffer(packed, "<f2").reshape(-1, width).astype(np.float32)

    def version(self) -> list[int]:
        """Changes whenever a track or a description comes or goes."""
        # Asked one at a time, none of these reads a table's rows.
        asked = product(("count(*)", "max(id)"), ("tracks", "descriptions"))
        return [self._db.execute(f"SELECT {a} FROM {table}").fetchone()[0] for a, table in asked]
