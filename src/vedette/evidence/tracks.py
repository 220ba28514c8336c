"""Export an archive's tracks in MOTChallenge's format."""

from pathlib import Path

from vedette.archive import read_archive
from vedette.archive.erasures import open_footage
from vedette.archive.selection import Selection
from vedette.core.files import PathLike
from vedette.tasks.tracking import mot
from vedette.video.frames import frame_times_and_size


def export_tracks(
    folder: PathLike,
    *,
    archive: PathLike | None = None,
    camera: str | None = None,
    vehicles: bool = False,
) -> list[Path]:
    """Write a MOTChallenge file for each recording that has tracks, named after it and its id."""
    written = []
    with read_archive(archive) as store, store.transaction(write=False):
        chosen = Selection(store, camera)
        for recording_id in sorted(chosen.recordings_within()):
            paths = [
                (path.track_id, path.rows)
                for path in store.tracks.paths(recording_id)
                if (path.label == "vehicle") == vehicles
            ]
            if paths:
                record = chosen.recording(recording_id)
                with open_footage(store, record) as footage:
                    frames = frame_times_and_size(footage)
                Path(folder).mkdir(parents=True, exist_ok=True)
                written.append(Path(folder, f"{record.path.stem}-{recording_id}.txt"))
                mot.write_rows(written[-1], mot.to_rows(paths, *frames))
    return written
