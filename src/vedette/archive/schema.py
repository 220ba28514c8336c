"""The tables, as the steps that build them. Add a step for every change; never edit one."""

import sqlite3
from collections.abc import Callable

from vedette.archive.format_6 import upgrade as to_format_6
from vedette.core.errors import DamagedArchiveError, VedetteError

APPLICATION_ID = int.from_bytes(b"VDTT")

MIGRATIONS: list[str | Callable[[sqlite3.Connection], None]] = [
    """
    CREATE TABLE cameras (
        name TEXT PRIMARY KEY,
        zone TEXT NOT NULL,
        clock_error_s REAL NOT NULL,
        aspect REAL,
        fps REAL
    );
    CREATE TABLE recordings (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        path BLOB NOT NULL UNIQUE,      -- bytes, as a name need not be valid text
        camera TEXT NOT NULL REFERENCES cameras ON UPDATE CASCADE,
        size INTEGER NOT NULL,
        modified_ns INTEGER NOT NULL,
        fingerprint TEXT NOT NULL,
        recorded_time TEXT NOT NULL,    -- ISO 8601, in the camera's zone if it has no offset
        time_source TEXT NOT NULL,
        read_with TEXT NOT NULL,        -- the settings that shaped its moments
        state TEXT NOT NULL,            -- waiting, done or refused
        scanned_s REAL NOT NULL,
        active TEXT NOT NULL,           -- JSON: [[start_s, end_s]]
        gaps TEXT NOT NULL,             -- JSON: [[start_s, end_s, cause]]
        notes TEXT NOT NULL,            -- JSON: [text]
        refusal TEXT
    );
    CREATE INDEX recordings_by_camera ON recordings (camera);
    CREATE TABLE blocks (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        recording_id INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
        extractor TEXT NOT NULL,
        start_s REAL NOT NULL,
        end_s REAL NOT NULL,
        count INTEGER NOT NULL,
        facts BLOB NOT NULL,            -- one packed row a moment: times, box, motion
        vectors BLOB NOT NULL           -- one float16 row a moment
    );
    CREATE INDEX blocks_by_recording ON blocks (recording_id, extractor, start_s, end_s, count);
    CREATE TABLE thumbnails (
        block_id INTEGER NOT NULL REFERENCES blocks ON DELETE CASCADE,
        row INTEGER NOT NULL,
        jpeg BLOB NOT NULL,
        PRIMARY KEY (block_id, row)
    );
    """,
    """
    -- Empty where people were not looked for.
    ALTER TABLE recordings ADD COLUMN detector TEXT NOT NULL DEFAULT '';
    CREATE TABLE tracks (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        label TEXT NOT NULL,            -- person or vehicle
        score REAL NOT NULL
    );
    CREATE TABLE paths (
        track_id INTEGER NOT NULL REFERENCES tracks ON DELETE CASCADE,
        recording_id INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
        start_s REAL NOT NULL,
        end_s REAL NOT NULL,
        rows BLOB NOT NULL,             -- one packed row a box: time, box, score
        UNIQUE (track_id, recording_id)
    );
    CREATE INDEX paths_by_recording ON paths (recording_id, start_s, end_s);
    CREATE TABLE crops (
        track_id INTEGER NOT NULL REFERENCES tracks ON DELETE CASCADE,
        serial INTEGER NOT NULL,
        recording_id INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
        time_s REAL NOT NULL,
        quality REAL NOT NULL,
        jpeg BLOB NOT NULL,
        UNIQUE (track_id, serial)
    );
    CREATE INDEX crops_by_recording ON crops (recording_id);
    CREATE TABLE descriptions (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        track_id INTEGER NOT NULL UNIQUE REFERENCES tracks ON DELETE CASCADE,
        descriptor TEXT NOT NULL,
        mean BLOB NOT NULL,             -- float16
        crops BLOB NOT NULL             -- one float16 row a crop
    );
    CREATE TRIGGER track_without_path AFTER DELETE ON paths
        WHEN NOT EXISTS (SELECT 1 FROM paths WHERE track_id = old.track_id)
        BEGIN DELETE FROM tracks WHERE id = old.track_id; END;
    CREATE TRIGGER crop_added AFTER INSERT ON crops
        BEGIN DELETE FROM descriptions WHERE track_id = new.track_id; END;
    CREATE TRIGGER crop_removed AFTER DELETE ON crops
        BEGIN DELETE FROM descriptions WHERE track_id = old.track_id; END;
    """,
    """
    CREATE TABLE former_names (
        name TEXT PRIMARY KEY,
        camera TEXT NOT NULL REFERENCES cameras ON UPDATE CASCADE
    );
    CREATE TABLE notes (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        recording_id INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
        kind TEXT NOT NULL,
        says TEXT NOT NULL,             -- confirmed, rejected or marked
        start_s REAL NOT NULL,
        peak_s REAL NOT NULL,
        end_s REAL NOT NULL,
        box TEXT NOT NULL               -- JSON, as are the other boxes
    );
    CREATE TABLE sightings (
        id INTEGER PRIMARY KEY,
        route TEXT NOT NULL,
        recording_id INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
        time_s REAL NOT NULL,
        box TEXT NOT NULL
    );
    CREATE TABLE forgotten (
        id INTEGER PRIMARY KEY,
        recording_id INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
        start_s REAL NOT NULL,
        end_s REAL NOT NULL,
        path BLOB                       -- packed rows, if only one track is meant
    );
    CREATE INDEX forgotten_by_recording ON forgotten (recording_id);
    CREATE TABLE stills (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        recording_id INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
        track_id INTEGER REFERENCES tracks ON DELETE CASCADE,
        start_s REAL NOT NULL,
        end_s REAL NOT NULL,
        box TEXT NOT NULL,
        appearance BLOB NOT NULL,
        actions BLOB NOT NULL,
        moments BLOB NOT NULL,
        jpeg BLOB NOT NULL
    );
    CREATE INDEX stills_by_recording ON stills (recording_id);
    CREATE INDEX stills_by_track ON stills (track_id);
    CREATE TABLE waiting_scenes (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        recording_id INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
        start_s REAL NOT NULL,
        end_s REAL NOT NULL,
        jpeg BLOB NOT NULL
    );
    CREATE TABLE waiting_blocks (block_id INTEGER PRIMARY KEY REFERENCES blocks ON DELETE CASCADE);
    CREATE TRIGGER block_added AFTER INSERT ON blocks
        BEGIN INSERT INTO waiting_blocks VALUES (new.id); END;
    CREATE TRIGGER still_of_old_crop AFTER DELETE ON crops
        BEGIN DELETE FROM stills WHERE track_id = old.track_id; END;
    CREATE TABLE ranked (
        recording_id INTEGER PRIMARY KEY REFERENCES recordings ON DELETE CASCADE,
        version TEXT NOT NULL
    );
    CREATE TABLE taught (kind TEXT PRIMARY KEY, version TEXT NOT NULL);
    CREATE TABLE candidates (
        id TEXT PRIMARY KEY,
        kind TEXT NOT NULL,
        model TEXT,
        measured INTEGER NOT NULL,
        threshold REAL NOT NULL,
        camera TEXT NOT NULL REFERENCES cameras ON UPDATE CASCADE,
        recording_id INTEGER NOT NULL REFERENCES recordings ON DELETE CASCADE,
        later_recording_ids TEXT NOT NULL,
        start_s REAL NOT NULL,
        peak_s REAL NOT NULL,
        end_s REAL NOT NULL,
        start REAL NOT NULL,
        end REAL NOT NULL,
        box TEXT NOT NULL,
        picture TEXT NOT NULL,
        peak_recording_id INTEGER NOT NULL,
        peak_offset_s REAL NOT NULL,
        block_id INTEGER NOT NULL REFERENCES blocks ON DELETE CASCADE,
        row INTEGER NOT NULL,
        own_score REAL NOT NULL,
        score REAL NOT NULL,
        alert INTEGER NOT NULL,
        verdict TEXT
    );
    CREATE INDEX candidates_by_recording ON candidates (recording_id);
    CREATE INDEX candidates_by_block ON candidates (block_id);
    CREATE INDEX candidates_by_rank
        ON candidates (alert DESC, score DESC, id, kind, camera, start, end, verdict);
    CREATE TABLE candidate_features (
        id TEXT PRIMARY KEY REFERENCES candidates ON DELETE CASCADE,
        features BLOB NOT NULL          -- float16
    );
    """,
    """
    CREATE TABLE action_scores (
        block_id INTEGER NOT NULL REFERENCES blocks ON DELETE CASCADE,
        model TEXT NOT NULL,            -- the digest of its file
        scores BLOB NOT NULL,           -- one float32 row a moment
        PRIMARY KEY (block_id, model)
    );
    """,
    """
    ALTER TABLE cameras ADD COLUMN zones TEXT NOT NULL DEFAULT '[]';
    -- One packed row a moment; empty where they were not measured.
    ALTER TABLE blocks ADD COLUMN cues BLOB NOT NULL DEFAULT x'';
    CREATE TABLE alerts (
        id TEXT PRIMARY KEY,
        camera TEXT NOT NULL REFERENCES cameras ON UPDATE CASCADE,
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
    CREATE INDEX alerts_by_time ON alerts (raised);
    CREATE INDEX alerts_by_state ON alerts (acknowledged);
    CREATE TABLE deliveries (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        alert_id TEXT NOT NULL REFERENCES alerts ON DELETE CASCADE,
        channel TEXT NOT NULL,
        due REAL NOT NULL,
        attempts INTEGER NOT NULL,
        UNIQUE (alert_id, channel)
    );
    CREATE TABLE spells (
        id INTEGER PRIMARY KEY,
        camera TEXT NOT NULL REFERENCES cameras ON UPDATE CASCADE,
        cause TEXT NOT NULL,
        start REAL NOT NULL,
        end REAL
    );
    """,
    to_format_6,
]


def migrate(
    connection: sqlite3.Connection, is_new: bool = False, up_to: int = len(MIGRATIONS)
) -> None:
    """Bring a database to the current format, in one transaction. Foreign keys must be off."""
    if (version := _version(connection)) == len(MIGRATIONS):
        return
    if not version and not is_new:
        raise DamagedArchiveError(
            "the archive's database has no tables, so what it held is lost. Put a backup in its "
            "place, or delete it and scan again."
        )
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        # Another process may have done it while this one waited for the lock.
        for step in MIGRATIONS[_version(connection) : up_to]:
            if callable(step):
                step(connection)
            else:
                for statement in step.split(";\n"):
                    connection.execute(statement)
        connection.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        connection.execute(f"PRAGMA user_version = {up_to}")


def _version(connection: sqlite3.Connection) -> int:
    version, application, tables = connection.execute(
        "SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master) "
        "FROM pragma_user_version, pragma_application_id"
    ).fetchone()
    if tables and application != APPLICATION_ID:
        raise VedetteError("the database in the archive folder is not vedette's")
    if version > len(MIGRATIONS):
        raise VedetteError(
            f"the archive has format {version}, and this vedette reads up to {len(MIGRATIONS)}; "
            "upgrade vedette"
        )
    return int(version)
