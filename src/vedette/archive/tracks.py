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
    boxes_at,
    passes_through,
    without_rests,
)

# Tracks must share at least this long to count as seen together.
TOGETHER_S = 0.25
CLEAR_S = 0.01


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

    def find(
        self, label: Label | None = None, ids: Iterable[int] | None = None
    ) -> list[StoredTrack]:
        own_paths = "FROM paths WHERE track_id = tracks.id"
        chosen = "" if ids is None else "AND tracks.id IN (SELECT value FROM json_each(:ids))"
        rows = self._db.execute(
            "SELECT tracks.id, label, score, cameras.name, first.recording_id, first.start_s, "
            "last.recording_id, last.end_s FROM tracks "
            f"JOIN paths first ON first.rowid = (SELECT min(rowid) {own_paths}) "
            f"JOIN paths last ON last.rowid = (SELECT max(rowid) {own_paths}) "
            "JOIN recordings ON recordings.id = first.recording_id "
            "JOIN cameras ON cameras.id = camera_id "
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

    def remove(self, path: StoredPath) -> None:
        """Remove a track's part in one recording, with its crops."""
        self._db.execute("DELETE FROM stills WHERE track_id = ?", [path.track_id])
        for table in ("crops", "paths"):
            statement = f"DELETE FROM {table} WHERE track_id = ? AND recording_id = ?"
            self._db.execute(statement, (path.track_id, path.recording_id))

    def split(self, path: StoredPath, start_s: float, end_s: float) -> None:
        """Remove a stretch of a path, and leave no track that runs across it.

        What follows keeps the id, as a scan may be adding to it. What came before gets a new one.
        """
        key, times_s = (path.track_id, path.recording_id), path.rows["time_s"]
        own = [each.recording_id for each in self.paths(track_id=path.track_id)]
        earlier, later = own[: own.index(key[1])], own[own.index(key[1]) + 1 :]
        if times_s[0] > end_s and not (earlier and self._left_s(key[0], earlier[-1]) <= end_s):
            return
        before, after = path.rows[times_s < start_s], path.rows[times_s > end_s]
        # Someone who stands still has no rows in between, and would lose that time.
        if len(before) and times_s[-1] >= start_s:
            before = np.append(before, _row_at(path.rows, start_s - CLEAR_S, before))
        if len(after) and times_s[0] <= end_s:
            after = np.append(_row_at(path.rows, end_s + CLEAR_S, after), after)
        self._db.execute(
            "DELETE FROM crops WHERE track_id = ? AND recording_id = ? AND time_s BETWEEN ? AND ?",
            (*key, start_s, end_s),
        )
        for table in ("stills", "descriptions"):
            self._db.execute(f"DELETE FROM {table} WHERE track_id = ?", [path.track_id])
        if (earlier or len(before)) and (later or len(after)):
            new_id = self._db.execute(
                "INSERT INTO tracks SELECT NULL, label, score FROM tracks WHERE id = ?", key[:1]
            ).lastrowid
            mine = f"track_id = ? AND (recording_id IN {LISTED} OR recording_id = ? AND {{}})"
            values = (new_id, path.track_id, json.dumps(earlier), path.recording_id)
            self._db.execute(f"UPDATE paths SET track_id = ? WHERE {mine.format('false')}", values)
            statement = f"UPDATE crops SET track_id = ? WHERE {mine.format('time_s < ?')}"
            self._db.execute(statement, (*values, start_s))
            if len(before):
                self.save_path(new_id or 0, path.recording_id, before)
            before = before[:0]
        if len(kept := np.append(before, after)):
            self.save_path(*key, kept)
        else:
            self.remove(path)

    def _left_s(self, track_id: int, recording_id: int) -> float:
        """When a track was last in a recording, in seconds of the one that follows."""
        query = (
            "SELECT end_s - scanned_s FROM paths JOIN recordings ON id = recording_id "
            "WHERE track_id = ? AND id = ?"
        )
        return float(self._db.execute(query, (track_id, recording_id)).fetchone()[0])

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


def _row_at(path: TrackPath, time_s: float, kept: TrackPath) -> TrackPath:
    """A row for that time, unless the kept ones reach it."""
    row = np.array([(time_s, boxes_at(path, np.array([time_s]))[0], 0.0)], PATH)
    return row[: int(not kept["time_s"][0] <= time_s <= kept["time_s"][-1])]
