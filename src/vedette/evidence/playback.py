"""Play any recording that the archive lists, and nothing else."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from vedette.archive import read_archive
from vedette.archive.erasures import erased_spans, open_footage
from vedette.archive.timelines import in_time_order, runs_into
from vedette.core.boxes import Box
from vedette.core.errors import UsageError, VedetteError
from vedette.core.files import PathLike
from vedette.core.spans import Span, parts_outside
from vedette.perception.people.detector import Label
from vedette.video.clips import encode_clip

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


def playable(recording: int, *, archive: PathLike | None = None) -> Playable:
    with read_archive(archive) as store, store.transaction(write=False):
        record = store.recordings.get(recording)
        ordered = in_time_order(store.recordings.all(record.camera.id, details=False))
    after = ordered[[each.id for each in ordered].index(record.id) + 1 :][:1]
    following = next((each.id for each in after if runs_into(record, each)), None)
    name, start = record.camera.name, record.wall_time()
    return Playable(record.id, name, record.path, start, record.scanned_s, following)


def preview(recording: int, span: Span, *, archive: PathLike | None = None) -> Iterator[bytes]:
    """Nothing is kept: each stretch is made as it is asked for. What was erased in it is black."""
    with ExitStack() as files:
        # Other threads may ask for the later pieces, and a connection must stay with its own.
        with read_archive(archive) as store:
            length_s = (record := store.recordings.get(recording)).scanned_s
            if not 0 <= span[0] < min(span[1], length_s) or span[1] - span[0] > MAX_PREVIEW_S:
                raise UsageError(f"ask for up to {MAX_PREVIEW_S} s of the {length_s:.1f} s read")
            span = span[0], min(span[1], length_s)
            if not parts_outside(span, erased_spans(store, record.id)):
                raise VedetteError("that time has been forgotten")
            footage = files.enter_context(open_footage(store, record))
        yield from encode_clip(footage, span, is_preview=True)


def timed_boxes(recording: int, span: Span, *, archive: PathLike | None = None) -> list[TimedBoxes]:
    with read_archive(archive) as store:
        paths = store.tracks.paths(store.recordings.get(recording).id, None, *span)
    return [
        TimedBoxes(
            path.track_id,
            path.label,
            path.rows["time_s"].round(3).tolist(),
            [Box(*box).rounded() for box in path.rows["box"].tolist()],
        )
        for path in paths
    ]
