"""Read a series of files as timelines: decode what may be active, and cut it into windows."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import chain, islice
from pathlib import Path

from vedette.core.errors import UnreadableVideoError
from vedette.core.spans import Gap
from vedette.core.zones import Polygon
from vedette.perception.clocks import Clocks
from vedette.perception.gate import MAX_AHEAD, ActivityGate
from vedette.perception.settings import DEFAULT_SETTINGS, PerceptionSettings
from vedette.perception.windows import Window, WindowCutter
from vedette.video.growing import GrowingFile
from vedette.video.picture import Picture
from vedette.video.recording import Chunk, Recording

# Names give whole seconds, and recorders lose a little between files.
MAX_OVERLAP_S, MAX_BREAK_S = 1.5, 2.0
# Reading starts this much before the part that is wanted, to learn the camera's clock first.
WARM_UP_S = 16.0


@dataclass(frozen=True)
class Job:
    """A file to read. `start` is its recorded start, or None if nothing records one."""

    path: Path
    camera: str = ""
    start: datetime | None = None
    aspect: float | None = None
    fps: float | None = None
    done_until_s: float = 0.0  # Windows that end by this time are not wanted.
    blackout: tuple[Polygon, ...] = ()
    first_stamp_s: float | None = None  # The stamp of second 0, if its start may have been cut out.

    def open(self, growing: GrowingFile | None = None) -> Recording:
        return Recording(
            self.path,
            self.aspect,
            self.fps,
            blackout=self.blackout,
            growing=growing,
            first_stamp_s=self.first_stamp_s,
        )


@dataclass(frozen=True)
class Watermark:
    """Says that every window of `job` that ends by `until_s`, in file seconds, has been given."""

    job: Job
    until_s: float
    bytes_read: int = 0
    gaps: tuple[Gap, ...] = ()
    notes: tuple[str, ...] = ()
    is_final: bool = False
    refusal: str | None = None
    runs_on: bool = False  # Whether the same timeline goes on after it.
    picture: Picture | None = None  # What the camera saw at that time.


def is_contiguous(start: datetime | None, duration_s: float, next_start: datetime | None) -> bool:
    """Say whether one file of a camera runs on into the next. Both starts are recorded ones."""
    if start is None or next_start is None:
        return False
    step_s = next_start.timestamp() - start.timestamp()
    return step_s > 0 and -MAX_OVERLAP_S <= step_s - duration_s <= MAX_BREAK_S


@dataclass(frozen=True)
class _Piece:
    job: Job
    chunk: Chunk
    continues: bool  # Whether it follows straight on from the piece before.


def read_windows(
    jobs: Iterable[Job], gate: bool = True, settings: PerceptionSettings = DEFAULT_SETTINGS
) -> Iterator[Window | Watermark]:
    """Give the active windows of each job in turn, with watermarks between them.

    Without `gate`, every picture is decoded, even in idle time.
    """
    for piece, ahead in _with_chunks_ahead(_pieces(jobs)):
        if not isinstance(piece, _Piece):
            yield piece
            continue
        if not piece.continues:
            clocks = Clocks(settings.clocks)
            activity = ActivityGate(clocks, settings.gate, settings.change, gate)
            cutter = WindowCutter(clocks, settings.windows, settings.change)
        chunk, recording = piece.chunk, piece.chunk.recording
        pictures = activity.pictures(chunk, ahead, cutter.moving)
        if chunk.is_last:
            pictures = chain(pictures, recording.decoder.finish())
        windows: Iterator[Window] = chain.from_iterable(map(cutter.add, pictures))
        if chunk.is_last:
            windows = chain(windows, cutter.end_file(recording.duration_s))
        yield from windows
        until_s = recording.duration_s if chunk.is_last else cutter.done_until_s
        yield replace(_mark(piece, until_s, runs_on=bool(ahead)), picture=cutter.done_picture)
        if chunk.is_last:
            recording.close()


def _with_chunks_ahead(
    pieces: Iterator[_Piece | Watermark],
) -> Iterator[tuple[_Piece | Watermark, list[Chunk]]]:
    waiting = deque(islice(pieces, MAX_AHEAD))
    while waiting:
        piece, ahead = waiting.popleft(), []
        waiting.extend(islice(pieces, 1))
        for later in waiting:
            if not isinstance(later, _Piece) or not later.continues:
                break
            ahead.append(later.chunk)
        yield piece, ahead


def _mark(piece: _Piece, until_s: float, runs_on: bool) -> Watermark:
    recording, is_final = piece.chunk.recording, piece.chunk.is_last
    if is_final and not recording.decoder.pictures_decoded:
        return Watermark(
            piece.job, 0.0, is_final=True, refusal="none of its pictures can be decoded"
        )
    gaps, notes = tuple(recording.gaps), tuple(recording.notes)
    until_s = max(until_s, piece.job.done_until_s)
    return Watermark(
        piece.job, until_s, recording.bytes_read, gaps, notes, is_final, runs_on=runs_on
    )


def _pieces(jobs: Iterable[Job]) -> Iterator[_Piece | Watermark]:
    previous: _Piece | None = None
    for job in jobs:
        continues = (
            previous is not None
            and previous.job.camera == job.camera
            and is_contiguous(previous.job.start, previous.chunk.recording.duration_s, job.start)
            and job.done_until_s == 0
        )
        previous = None
        try:
            recording = job.open()
            for chunk in recording.chunks_from(job.done_until_s - WARM_UP_S):
                yield (previous := _Piece(job, chunk, continues))
                continues = True
        except Exception as error:
            # Reading runs ahead, so a fault must be charged to its file here.
            is_known = isinstance(error, UnreadableVideoError)
            cause = (
                str(error) if is_known else f"an unexpected error stopped its reading: {error!r}"
            )
            previous = None
            yield Watermark(job, 0.0, is_final=True, refusal=cause)
