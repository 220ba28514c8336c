"""Play any recording that the archive lists, and nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from vedette.archive.recordings import Camera, StoredRecording
from vedette.archive.store import open_archive
from vedette.core.boxes import Box
from vedette.core.errors import UnreadableVideoError, UsageError, VedetteError
from vedette.core.files import PathLike
from vedette.core.spans import Span
from vedette.perception.people.detector import Label
from vedette.review.cameras import in_time_order, runs_into
from vedette.video.clips import encode_clip
from vedette.video.files import fingerprint
from vedette.video.recording import Recording
from vedette.video.timestamps import CLOCK_JUMP

MAX_PREVIEW_S = 60


@dataclass(frozen=True)
class Playable:
    """`next` is the recording that carries straight on from this one, if there is one."""

    recording: int
    camera: str
    file: Path
    start: datetime
    duration_s: float
    next: int | None


@dataclass(frozen=True)
class TimedBoxes:
    """Between two times, the box moves evenly."""

    track: int
    label: Label
    times_s: list[float]
    boxes: list[Box]


@contextmanager
def open_footage(record: StoredRecording, camera: Camera) -> Iterator[Recording]:
    """Refuses a file that is no longer the one that was scanned, though it may have grown."""
    if record.is_live and not record.path.exists():
        raise VedetteError(
            "the video of that time was not kept; see [retention] in the camera's settings"
        )
    try:
        if (
            record.path.stat().st_size <= record.size
            and fingerprint(record.path) != record.fingerprint
        ):
            raise UnreadableVideoError("it has changed since it was scanned; scan it again")
        is_steady = not any(note.startswith(CLOCK_JUMP) for note in record.notes)
        with Recording(
            record.path, camera.aspect, camera.fps, is_steady, camera.blackout
        ) as recording:
            yield recording
    except FileNotFoundError as error:
        raise VedetteError(f"{record.path} is no longer there; if it moved, scan it") from error
    except UnreadableVideoError as error:
        raise VedetteError(f"{record.path}: {error}") from error


def playable(recording: int, *, archive: PathLike | None = None) -> Playable:
    with open_archive(archive) as store, store.transaction(write=False):
        record, cameras = store.recording(recording), store.cameras()
        ordered = in_time_order(store.recordings(record.camera, details=False), cameras)
    camera = cameras[record.camera]
    after = ordered[[each.id for each in ordered].index(record.id) + 1 :][:1]
    following = next((each.id for each in after if runs_into(record, each, camera)), None)
    start = record.wall_time(camera)
    return Playable(record.id, camera.name, record.path, start, record.scanned_s, following)


def preview(recording: int, span: Span, *, archive: PathLike | None = None) -> Iterator[bytes]:
    """Nothing is kept: each stretch is made as it is asked for."""
    with open_archive(archive) as store:
        record = store.recording(recording)
        camera = store.cameras()[record.camera]
    if not 0 <= span[0] < min(span[1], record.scanned_s) or span[1] - span[0] > MAX_PREVIEW_S:
        raise UsageError(f"ask for up to {MAX_PREVIEW_S} s of the {record.scanned_s:.1f} s read")
    with open_footage(record, camera) as footage:
        yield from encode_clip(footage, (span[0], min(span[1], record.scanned_s)), is_preview=True)


def timed_boxes(recording: int, span: Span, *, archive: PathLike | None = None) -> list[TimedBoxes]:
    with open_archive(archive) as store:
        paths = store.tracks.paths(store.recording(recording).id, None, *span)
    return [
        TimedBoxes(
            path.track_id,
            path.label,
            path.rows["time_s"].round(3).tolist(),
            [Box(*box).rounded() for box in path.rows["box"].tolist()],
        )
        for path in paths
    ]
