"""The step from format 5 to 6: cameras get ids, recordings are known by content, and opinions and
versions are stored. The names and numbers here are facts of those two formats, and never change.
"""

import json
import os
import sqlite3
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from vedette.archive.rows import remove_orphans
from vedette.video.files import Content

TABLES = """
CREATE TABLE new_cameras (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,
    zone TEXT NOT NULL,
    clock_error_s REAL NOT NULL,
    aspect REAL,
    fps REAL,
    zones TEXT NOT NULL,            -- JSON
    policy TEXT                     -- JSON
);
CREATE TABLE aliases (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    camera_id INTEGER NOT NULL REFERENCES cameras,
    source TEXT,
    time_zone TEXT
);
CREATE TABLE new_recordings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    path BLOB NOT NULL,             -- bytes; relative if it lies in the archive
    camera_id INTEGER NOT NULL REFERENCES cameras,
    size INTEGER NOT NULL,
    fingerprint TEXT NOT NULL,
    body TEXT NOT NULL,
    identity TEXT NOT NULL,
    modified_ns INTEGER NOT NULL,
    recorded_time TEXT NOT NULL,    -- ISO 8601, in the camera's zone if it has no offset
    time_source TEXT NOT NULL,
    source TEXT NOT NULL,           -- scan, folder or stream
    read_with TEXT NOT NULL,        -- JSON: the settings that shaped its moments
    versions TEXT NOT NULL,         -- JSON: {stage or verifier: version}
    detector TEXT NOT NULL,
    state TEXT NOT NULL,            -- waiting, done or refused
    scanned_s REAL NOT NULL,
    refusal TEXT,
    arrived REAL,
    first_stamp_s REAL,
    is_retired INTEGER NOT NULL,
    gaps TEXT NOT NULL,             -- JSON: [[start_s, end_s, cause]]
    notes TEXT NOT NULL,            -- JSON: [text]
    active TEXT NOT NULL,           -- JSON: [[start_s, end_s]]
    unjudged TEXT NOT NULL          -- JSON: [[start_s, end_s, cause]]
);
CREATE TABLE opinions (
    block_id INTEGER NOT NULL REFERENCES blocks ON DELETE CASCADE,
    name TEXT NOT NULL,
    packed BLOB NOT NULL,           -- one float32 row a moment
    PRIMARY KEY (block_id, name)
);
CREATE TABLE stages (name TEXT PRIMARY KEY, version TEXT NOT NULL);
CREATE TABLE new_alerts (
    id TEXT PRIMARY KEY,
    camera_id INTEGER NOT NULL REFERENCES cameras,
    recording_id INTEGER REFERENCES recordings ON DELETE SET NULL,
    start_s REAL NOT NULL,
    kind TEXT NOT NULL,
    start REAL NOT NULL,
    end REAL NOT NULL,
    raised REAL NOT NULL,
    trial INTEGER NOT NULL,
    acknowledged REAL,
    repeats INTEGER NOT NULL,
    message TEXT NOT NULL,          -- JSON
    jpeg BLOB NOT NULL
);
CREATE TABLE outages (
    id INTEGER PRIMARY KEY,
    camera_id INTEGER NOT NULL REFERENCES cameras,
    cause TEXT NOT NULL,
    start REAL NOT NULL,
    end REAL
);
CREATE TABLE incidents (
    id TEXT PRIMARY KEY,
    kind TEXT NOT NULL,
    model TEXT,
    measured INTEGER NOT NULL,
    threshold REAL NOT NULL,
    may_alert INTEGER NOT NULL,
    camera_id INTEGER NOT NULL REFERENCES cameras,
    recording_id INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
    later_recording_ids TEXT NOT NULL,
    start_s REAL NOT NULL,
    peak_s REAL NOT NULL,
    end_s REAL NOT NULL,
    start REAL NOT NULL,
    end REAL NOT NULL,
    box TEXT NOT NULL,
    reach TEXT NOT NULL,
    picture TEXT NOT NULL,
    peak_recording_id INTEGER NOT NULL,
    peak_offset_s REAL NOT NULL,
    block_id INTEGER REFERENCES blocks ON DELETE CASCADE,
    row INTEGER NOT NULL,
    track_id INTEGER REFERENCES tracks ON DELETE CASCADE,
    own_score REAL NOT NULL,
    score REAL NOT NULL,
    alert INTEGER NOT NULL,
    why TEXT NOT NULL,
    verdict TEXT,
    part_of TEXT,
    also TEXT NOT NULL,             -- JSON: [kind]
    is_outranked INTEGER NOT NULL,
    outranks INTEGER NOT NULL,
    is_quieted INTEGER NOT NULL
);
CREATE TABLE incident_features (
    id TEXT PRIMARY KEY REFERENCES incidents ON DELETE CASCADE,
    features BLOB NOT NULL          -- float16
)
"""

# Of `live` video, format 5 holds the whole path, which is wrong in a copied or moved archive.
ROWS = """
INSERT INTO new_cameras SELECT NULL, *, NULL FROM cameras ORDER BY rowid;
INSERT INTO aliases (name, camera_id)
    SELECT f.name, id FROM former_names f JOIN new_cameras c ON c.name = f.camera;
INSERT OR IGNORE INTO aliases (name, camera_id) SELECT name, id FROM new_cameras;
INSERT INTO new_recordings SELECT
    r.id, iif(read_with = 'live', in_archive(path, 3), path), c.id, size,
    iif(read_with = 'live', '', fingerprint), '', fingerprint, modified_ns,
    recorded_time, time_source,
    CASE WHEN read_with = 'live' THEN 'stream' WHEN read_with LIKE '%live' THEN 'folder'
        ELSE 'scan' END,
    settings_of(read_with),
    versions_of(read_with, detector,
        EXISTS (SELECT 1 FROM blocks WHERE recording_id = r.id AND NOT length(cues))),
    detector, state,
    iif(state = 'refused',
        (SELECT coalesce(max(end_s), 0) FROM blocks WHERE recording_id = r.id), scanned_s),
    refusal, iif(read_with LIKE '%]live' AND modified_ns, modified_ns / 1e9 - scanned_s, NULL),
    NULL, false, gaps, notes, active, '[]'
    FROM recordings r JOIN new_cameras c ON c.name = camera;
INSERT INTO opinions SELECT block_id, 'model ' || model, scores FROM action_scores;
INSERT INTO opinions SELECT * FROM (
    SELECT id, 'wider_view', columns_of(cues, 7, 10) AS packed FROM blocks
    UNION ALL SELECT id, 'presence', columns_of(cues, 10, 14) FROM blocks) WHERE packed NOT NULL;
INSERT INTO stages VALUES ('stills', 'siglip2-b16-v1/1');
INSERT INTO new_alerts SELECT
    a.id, c.id, r.id, coalesce(json_extract(message, '$.end_s') - (end - start), 0), kind,
    start, end, raised, trial, acknowledged, repeats,
    relative_message(message, r.source IS NOT 'folder' AND r.source IS NOT 'scan'), jpeg
    FROM alerts a JOIN new_cameras c ON c.name = camera
    LEFT JOIN new_recordings r ON r.id = json_extract(message, '$.recording')
        -- Footage that overwrote a file took over its id.
        AND NOT (time_source = 'arrival' AND 0 + strftime('%s', recorded_time) > raised);
INSERT INTO outages
    SELECT s.id, c.id, cause, start, end FROM spells s JOIN new_cameras c ON c.name = camera;
DELETE FROM sqlite_sequence WHERE name = 'new_recordings';
UPDATE sqlite_sequence SET name = 'new_recordings' WHERE name = 'recordings';
DELETE FROM ranked;
DELETE FROM taught;
DROP TABLE candidate_features;
DROP TABLE candidates;
DROP TABLE action_scores;
DROP TABLE spells;
DROP TABLE alerts;
DROP TABLE former_names;
DROP TABLE recordings;
DROP TABLE cameras;
ALTER TABLE new_cameras RENAME TO cameras;
ALTER TABLE new_recordings RENAME TO recordings;
ALTER TABLE new_alerts RENAME TO alerts;
ALTER TABLE notes RENAME TO annotations;
ALTER TABLE forgotten RENAME TO erasures;
ALTER TABLE erasures ADD COLUMN pending INTEGER NOT NULL DEFAULT 3
"""

INDEXES = """
CREATE INDEX recordings_by_camera ON recordings (camera_id);
CREATE INDEX recordings_by_path ON recordings (path);
CREATE INDEX recordings_by_content ON recordings (fingerprint);
CREATE INDEX annotations_by_recording ON annotations (recording_id);
CREATE INDEX sightings_by_recording ON sightings (recording_id);
CREATE INDEX erasures_pending ON erasures (pending) WHERE pending > 0;
CREATE INDEX alerts_by_time ON alerts (raised);
CREATE INDEX alerts_by_state ON alerts (acknowledged);
CREATE INDEX alerts_by_recording ON alerts (recording_id);
CREATE INDEX incidents_by_recording ON incidents (recording_id);
CREATE INDEX incidents_by_block ON incidents (block_id);
CREATE INDEX incidents_by_track ON incidents (track_id) WHERE track_id NOT NULL;
CREATE INDEX incidents_by_rank
    ON incidents (alert DESC, score DESC, id, kind, camera_id, start, end, verdict, part_of)
"""

# `watch` in a moved archive read its own video a second time.
DOUBLES = "SELECT id, max(id) OVER (PARTITION BY path) FROM recordings WHERE source = 'stream'"


def upgrade(connection: sqlite3.Connection) -> None:
    for function in (in_archive, settings_of, versions_of, columns_of, relative_message):
        connection.create_function(function.__name__, -1, function)
    _spread_verdicts(connection)
    for statement in f"{TABLES};\n{ROWS};\n{INDEXES}".split(";\n"):
        connection.execute(statement)
    _note_contents(connection)
    if doubles := [(a, b) for a, b in connection.execute(DOUBLES) if a != b]:
        for first_id, last_id in doubles:
            _merge(connection, first_id, last_id)
        remove_orphans(connection)


def _spread_verdicts(connection: sqlite3.Connection) -> None:
    """Format 5 noted a verdict only in the file of its incident's peak, and not in each file."""
    for first_id, later_ids, peak_id, kind, says, box, *times_s in connection.execute(
        "SELECT recording_id, later_recording_ids, peak_recording_id, kind, verdict, box, "
        "start_s, peak_s, end_s FROM candidates "
        "WHERE verdict NOT NULL AND later_recording_ids != '[]'"
    ).fetchall():
        for recording_id in (first_id, *json.loads(later_ids)):
            query = "SELECT total(scanned_s) FROM recordings WHERE id = ?"
            (length_s,) = connection.execute(query, [recording_id]).fetchone()
            start_s, peak_s, end_s = times_s
            if recording_id != peak_id and length_s:
                start_s, end_s = max(start_s, -1.0), min(end_s, length_s)
                span = start_s, end_s + 1 if peak_s > start_s + 1 else start_s - 1, end_s
                statement = "INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)"
                connection.execute(statement, (recording_id, kind, says, *span, box))
            times_s = [time_s - length_s for time_s in times_s]


def _note_contents(connection: sqlite3.Connection) -> None:
    """Format 5 noted nothing of a watched file until it had been read to its end."""
    query = "SELECT id, path FROM recordings WHERE source = 'folder' AND scanned_s AND NOT size"
    for recording_id, path in connection.execute(f"{query} AND fingerprint = ''").fetchall():
        content = Content(0, "gone")
        with suppress(OSError):
            content = Content.of(Path(os.fsdecode(path)))
        statement = "UPDATE recordings SET (size, fingerprint, body) = (?, ?, ?) WHERE id = ?"
        connection.execute(statement, (*content, recording_id))


def _merge(connection: sqlite3.Connection, first_id: int, last_id: int) -> None:
    for table in ("annotations", "sightings", "erasures", "alerts"):
        statement = f"UPDATE {table} SET recording_id = ? WHERE recording_id = ?"
        connection.execute(statement, (last_id, first_id))
    connection.execute("DELETE FROM recordings WHERE id = ?", [first_id])


def in_archive(path: bytes, parts: int) -> bytes:
    return b"/".join(path.split(b"/")[-parts:])


def settings_of(read_with: str) -> str:
    return json.dumps(json.loads(read_with.removesuffix("live") or "[]")[1:])


def versions_of(read_with: str, detector: str, lacks_cues: bool) -> str:
    extractor, *_ = json.loads(read_with.removesuffix("live") or '["xclip-b32-v2"]')
    versions = {"moments": f"{extractor}/{int(not lacks_cues)}", "wider_view": "1"}
    versions |= {"tracks": "1"} if detector else {}
    versions |= {"presence": "1"} if detector or read_with.endswith("live") else {}
    return json.dumps(versions, sort_keys=True)


def columns_of(cues: bytes, first: int, last: int) -> bytes | None:
    values = np.frombuffer(cues, "<f4").reshape(-1, 14)[:, first:last]
    return None if np.isnan(values).all() else values.tobytes()


def relative_message(text: str, may_be_own: bool) -> str:
    def last(path: str | None, parts: int) -> str | None:
        return path and "/".join(PurePosixPath(path).parts[-parts:])

    message: dict[str, Any] = json.loads(text)
    message |= {name: last(message[name], 2) for name in ("thumbnail", "clip")}
    if may_be_own and (path := last(message["file"], 3)) and path.startswith("live/"):
        message |= {"file": path, "files": [path]}
    return json.dumps(message)
