"""The whole of perception, as a function from files to results. It stores nothing."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from vedette.errors import VedetteError
from vedette.perception.encoder import ClipEncoder
from vedette.perception.moments import Moments, PendingMoment, start_moments
from vedette.perception.people.detector import Detector
from vedette.perception.people.looks import Look, LookPlanner
from vedette.perception.people.tracker import Tracker
from vedette.perception.people.tracks import TrackUpdate
from vedette.perception.scenes import Scene, ScenePicker
from vedette.perception.timeline import Job, Mark, read_windows
from vedette.perception.windows import WINDOW_S
from vedette.spans import Span

# Waiting moments keep the encoder busy while the decoder works through idle footage.
MAX_WAITING_MOMENTS = 64
MAX_WAITING_LOOKS = 32  # Each holds a whole picture.


@dataclass(frozen=True)
class Result:
    """What was found in `mark.job` since the result before."""

    mark: Mark
    moments: Moments
    thumbnails: list[bytes]
    active: list[Span]
    tracks: list[TrackUpdate]
    scenes: list[Scene]


@dataclass
class _Work:
    """What has been started for one result."""

    moments: list[PendingMoment] = field(default_factory=list)
    looks: list[Look] = field(default_factory=list)
    scenes: list[Scene] = field(default_factory=list)
    active: list[Span] = field(default_factory=list)

    def futures(self) -> list[Future[Any]]:
        return [m.vector for m in self.moments] + [look.detections.rows for look in self.looks]


def analyse(
    jobs: Iterable[Job],
    encoder: ClipEncoder | None,
    gate: bool = True,
    detector: Detector | None = None,
) -> Iterator[Result]:
    """Results in order, one for every second or two of footage. A job's last one is final."""
    tracker = Tracker()
    for mark, work in _when_ready(_start_work(deque(jobs), encoder, gate, detector)):
        for look in work.looks:
            tracker.see(look)
        # The next window may still reach back before the mark.
        tracker.idle_until(mark.until_s - (0 if mark.is_final else WINDOW_S))
        moments = Moments.join([moment.result() for moment in work.moments])
        thumbnails = [moment.thumbnail for moment in work.moments]
        yield Result(mark, moments, thumbnails, work.active, tracker.take_updates(), work.scenes)
        if not mark.runs_on:
            tracker = Tracker()
        elif mark.is_final:
            tracker.next_file(mark.until_s)


def _when_ready(started: Iterator[tuple[Mark, _Work]]) -> Iterator[tuple[Mark, _Work]]:
    waiting: deque[tuple[Mark, _Work]] = deque()
    moments = looks = 0
    try:
        for mark, work in started:
            waiting.append((mark, work))
            moments, looks = moments + len(work.moments), looks + len(work.looks)
            while waiting and (
                all(future.done() for future in waiting[0][1].futures())
                or moments > MAX_WAITING_MOMENTS
                or looks > MAX_WAITING_LOOKS
            ):
                mark, work = waiting.popleft()
                moments, looks = moments - len(work.moments), looks - len(work.looks)
                yield mark, work
        yield from waiting
    finally:  # Otherwise Ctrl-C would wait for the whole queue.
        for future in (future for _, work in waiting for future in work.futures()):
            future.cancel()


def analyse_clips(
    paths: Sequence[Path], encoder: ClipEncoder, gate: bool = True
) -> Iterator[tuple[Moments, float]]:
    """Each file's moments and length. It is its own camera, so its name gives nothing away."""
    parts: list[Moments] = []
    for result in analyse([Job(path) for path in paths], encoder, gate):
        if result.mark.refusal:
            raise VedetteError(f"{result.mark.job.path}: {result.mark.refusal}")
        parts.append(result.moments)
        if result.mark.is_final:
            yield Moments.join(parts), result.mark.until_s
            parts = []


def _start_work(
    jobs: deque[Job], encoder: ClipEncoder | None, gate: bool, detector: Detector | None
) -> Iterator[tuple[Mark, _Work]]:
    for network in (encoder, detector):
        if network:
            network.load()
    while jobs:
        work, planner, picker = _Work(), None, ScenePicker()
        try:
            for item in read_windows(list(jobs), gate):
                if isinstance(item, Mark):
                    if item.is_final:
                        jobs.popleft()
                        planner, picker = None, ScenePicker()
                    yield item, work
                    work = _Work()
                    continue
                work.active.append(item.active)
                if encoder:
                    work.moments += start_moments(item, encoder)
                    work.scenes += picker.scenes(item)
                if detector:
                    planner = planner or LookPlanner(detector, jobs[0].done_until_s)
                    work.looks += planner.looks(item)
        except Exception as error:  # Whatever one file does, the others must still be read.
            cause = f"an unexpected error stopped its analysis: {error!r}"
            yield Mark(jobs.popleft(), 0.0, is_final=True, refusal=cause), _Work()
