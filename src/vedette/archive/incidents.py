"""Incidents as last worked out. They are only kept to answer quickly, and can be made again."""

import hashlib
import json
import marshal
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vedette.archive.annotations import Verdict
from vedette.archive.rows import LISTED, Table
from vedette.core.boxes import Box

TABLES = ("ranked", "taught", "incidents", "incident_features")

# A kind's name, and the model that scores it.
KindKey = tuple[str, str | None]


@dataclass(frozen=True)
class StoredIncident:
    """Seconds count from the start of the first recording; `start` and `end` are Unix times.

    `score` is `own_score` after teaching. `box` is that of its peak, and `reach` holds all of it.
    Its picture is that of the moment in `row` of a block, or else a track's. `may_alert` is false
    where its camera's policy keeps it silent. It is `part_of` a likelier incident of another kind,
    and outranked if that one alerts for it. Repeated rejections make it quieted, which does not
    silence one that `outranks` another kind's alert.
    """

    id: str
    kind: str
    model: str | None
    measured: bool
    threshold: float
    may_alert: bool
    camera_id: int
    recording_id: int
    later_recording_ids: str  # JSON
    start_s: float
    peak_s: float
    end_s: float
    start: float
    end: float
    box: Box
    reach: Box
    picture: str
    peak_recording_id: int
    peak_offset_s: float  # Where the peak's recording starts.
    block_id: int | None
    row: int
    track_id: int | None
    own_score: float
    score: float
    alert: bool
    why: str
    verdict: Verdict | None = None
    part_of: str | None = None
    also: str = "[]"  # JSON
    is_outranked: bool = False
    outranks: bool = False
    is_quieted: bool = False

    @property
    def alerts_untaught(self) -> bool:
        return self.may_alert and self.own_score >= self.threshold

    def settled(self) -> "StoredIncident":
        """With `alert` worked out from the rest. A lower score alone never unmakes an alert."""
        is_sure = self.may_alert and max(self.score, self.own_score) >= self.threshold
        is_silent = self.is_outranked or (self.is_quieted and not self.outranks)
        return replace(self, alert=bool(is_sure and not is_silent))

    @property
    def recording_ids(self) -> list[int]:
        return [self.recording_id, *json.loads(self.later_recording_ids)]


@dataclass(frozen=True)
class Wanted:
    """`periods` gives the first and last Unix time that is wanted of each camera, by its id."""

    periods: dict[int, tuple[float, float]]
    kind: str | None = None
    include_weak: bool = False
    verdict: str | None = None
    recording_ids: Sequence[int] | None = None  # It must touch one of these.
    each_event_once: bool = False


class IncidentStore(Table[StoredIncident]):
    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__(connection, "incidents", StoredIncident)

    def use_scratch_tables(self) -> None:
        """From now on this connection works on empty copies, and leaves the real tables alone."""
        for table in TABLES:
            self._db.execute(f"CREATE TEMP TABLE {table} AS SELECT * FROM main.{table} LIMIT 0")
        self._db.execute("CREATE UNIQUE INDEX temp.by_id ON incidents (id)")
        self._db.execute("CREATE UNIQUE INDEX temp.features_by_id ON incident_features (id)")
        self._db.execute("CREATE INDEX temp.by_recording ON incidents (recording_id)")

    def versions(self) -> dict[int, str]:
        """For each recording, what its incidents were worked out from."""
        return dict(self._db.execute("SELECT recording_id, version FROM ranked"))

    def sources(self) -> bytes:
        """Differs after any change to the recordings, their moments, or what is ranked of them."""
        joined = "SELECT CAST(group_concat({}) AS BLOB) FROM {}".format
        times = "camera_id, recorded_time, time_source, state, scanned_s, versions, is_retired"
        queries = (
            joined(f"json_array(id, {times}) || path", "recordings"),
            joined("recording_id || version", "ranked"),
            "SELECT total(count), max(id) FROM blocks INDEXED BY blocks_by_recording",
            "SELECT count(*) FROM opinions",
        )
        digest = hashlib.sha256()
        for query in queries:
            digest.update(marshal.dumps(self._db.execute(query).fetchall(), 2))
        return digest.digest()

    def replace(
        self, versions: Mapping[int, str], kept: Sequence[KindKey], found: Sequence[StoredIncident]
    ) -> None:
        """Put `found` in place of these recordings' incidents, but for those of `kept` kinds."""
        removed = self._db.execute(
            f"DELETE FROM incidents WHERE recording_id IN {LISTED} "
            f"AND kind || ' ' || coalesce(model, '') NOT IN {LISTED} RETURNING kind",
            (json.dumps(list(versions)), json.dumps([f"{k} {model or ''}" for k, model in kept])),
        )
        changed = {kind for (kind,) in removed} | {each.kind for each in found}
        statement = f"UPDATE taught SET version = '' WHERE kind IN {LISTED}"
        self._db.execute(statement, [json.dumps(list(changed))])
        # A scan may have removed a recording, or begun to read it again, since it was scored.
        statement = "REPLACE INTO ranked SELECT id, ?2 FROM recordings WHERE id = ?1"
        self._db.executemany(statement, versions.items())
        query = f"SELECT id FROM blocks WHERE recording_id IN {LISTED}"
        peak_ids = json.dumps(list({each.peak_recording_id for each in found}))
        blocks = {block_id for (block_id,) in self._db.execute(query, [peak_ids])}
        query = f"SELECT track_id FROM paths WHERE recording_id IN {LISTED}"
        has_rule = any(each.track_id for each in found)
        tracks = {n for (n,) in self._db.execute(query, [peak_ids])} if has_rule else set()
        self.add_all(each for each in found if each.block_id in blocks or each.track_id in tracks)

    def of_kinds(self, recording_ids: Iterable[int], kinds: Iterable[str]) -> list[StoredIncident]:
        """Those that start in these recordings, and that no trained model found."""
        ending = f"WHERE recording_id IN {LISTED} AND kind IN {LISTED} AND model IS NULL"
        return self._select(ending, [json.dumps(list(each)) for each in (recording_ids, kinds)])

    def clear(self, camera_id: int) -> None:
        of_camera = "recording_id IN (SELECT id FROM recordings WHERE camera_id = ?)"
        for table in ("incidents", "ranked"):
            self._db.execute(f"DELETE FROM {table} WHERE {of_camera}", [camera_id])

    def best(self, wanted: Wanted, limit: int | None, offset: int = 0) -> list[StoredIncident]:
        """Alerts first, then by falling score."""
        where, values = _conditions(wanted)
        ending = f"WHERE {where} ORDER BY alert DESC, score DESC, id LIMIT ? OFFSET ?"
        return self._select(ending, [*values, limit or -1, offset])

    def count(self, wanted: Wanted) -> int:
        where, values = _conditions(wanted)
        return int(
            self._db.execute(f"SELECT count(*) FROM incidents WHERE {where}", values).fetchone()[0]
        )

    def silenced(self, wanted: Wanted) -> dict[tuple[int, str], int]:
        """By camera and kind, how many reach their threshold and are kept silent by the policy."""
        where, values = _conditions(replace(wanted, include_weak=True))
        rows = self._db.execute(
            f"SELECT camera_id, kind, count(*) FROM incidents WHERE {where} AND NOT alert "
            "AND verdict IS NULL AND score >= threshold AND NOT (is_outranked OR is_quieted) "
            "GROUP BY 1, 2",
            values,
        )
        return {(camera_id, kind): count for camera_id, kind, count in rows}

    def outlines(self) -> dict[int, NDArray[np.float64]]:
        """By camera, in order: start, end, score and alert, for all but the rejected."""
        rows = self._db.execute(
            "SELECT camera_id, start, end, score, alert FROM incidents "
            "WHERE verdict IS NOT 'rejected'"
        )
        table = np.fromiter(chain.from_iterable(rows), float).reshape(-1, 5)
        table = table[np.lexsort((table[:, 1], table[:, 0]))]
        cameras, firsts = np.unique(table[:, 0], return_index=True)
        own = np.split(table[:, 1:], firsts)[1:]
        return {int(camera): each for camera, each in zip(cameras, own, strict=True)}

    def without_features(self, kind: str) -> list[tuple[int, int, str]]:
        """The block, row and id of each, by block."""
        return self._db.execute(
            "SELECT block_id, row, id FROM incidents WHERE kind = ? AND block_id AND NOT EXISTS "
            "(SELECT 1 FROM incident_features WHERE id = incidents.id) ORDER BY +block_id",
            [kind],
        ).fetchall()

    def add_features(self, rows: Iterable[tuple[str, bytes]]) -> None:
        statement = "REPLACE INTO incident_features SELECT id, ?2 FROM incidents WHERE id = ?1"
        self._db.executemany(statement, rows)

    def features(self, kind: str) -> Iterator[tuple[Any, ...]]:
        """Row id, camera, own and present score, whether it is quieted, box and vector."""
        return self._db.execute(
            "SELECT incidents.rowid, camera_id, own_score, score, is_quieted, "
            "box, features FROM incidents CROSS JOIN incident_features USING (id) WHERE kind = ?",
            [kind],
        )

    def taught(self) -> dict[str, str]:
        """For each kind, which verdicts its scores reflect."""
        return dict(self._db.execute("SELECT kind, version FROM taught"))

    def set_scores(
        self, kind: str, version: str | None, scores: Iterable[tuple[float, bool, int]]
    ) -> None:
        """Each of `scores` is a score, whether it is quieted, and a row id. As in `settled`."""
        self._db.execute("DELETE FROM taught WHERE kind = ?", [kind])
        if version:
            self._db.execute("INSERT INTO taught VALUES (?, ?)", (kind, version))
        self._db.executemany(
            "UPDATE incidents SET score = ?1, is_quieted = ?2, alert = may_alert AND "
            "max(?1, own_score) >= threshold AND NOT (is_outranked OR (?2 AND NOT outranks)) "
            "WHERE rowid = ?3",
            scores,
        )

    def set_verdict(self, incident_id: str, verdict: Verdict | None) -> None:
        self._db.execute("UPDATE incidents SET verdict = ? WHERE id = ?", (verdict, incident_id))


def _conditions(wanted: Wanted) -> tuple[str, list[object]]:
    by_period: dict[tuple[float, float], list[int]] = {}
    for camera, period in wanted.periods.items():
        by_period.setdefault(period, []).append(camera)
    spans = ["false"]
    values: list[object] = []
    for (first, last), cameras in by_period.items():
        spans.append(f"(end > ? AND start <= ? AND camera_id IN {LISTED})")
        values += [first, last, json.dumps(cameras)]
    parts = [f"({' OR '.join(spans)})"]
    if not wanted.include_weak:
        # Whoever asks for a kind that does not alert must not be told that there is nothing.
        is_asked_for = " OR (score >= threshold AND NOT is_quieted)" * bool(wanted.kind)
        is_asked_for += " OR is_quieted" * (wanted.verdict == "rejected")
        parts.append(f"(alert OR verdict IS 'confirmed'{is_asked_for})")
    if wanted.each_event_once:
        parts.append("(part_of IS NULL OR alert OR verdict NOT NULL)")
    if wanted.kind:
        parts.append("kind = ?")
        values.append(wanted.kind)
    if wanted.verdict:
        parts.append("coalesce(verdict, 'none') = ?")
        values.append(wanted.verdict)
    if wanted.recording_ids is not None:
        later = f"SELECT 1 FROM json_each(later_recording_ids) WHERE value IN {LISTED}"
        parts.append(f"(recording_id IN {LISTED} OR EXISTS ({later}))")
        values += [json.dumps(wanted.recording_ids)] * 2
    return " AND ".join(parts), values
