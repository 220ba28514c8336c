"""The whole of perception, as a function from files to results. It stores nothing."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from vedette.errors import VedetteError
from vedette.perception.encoder import ClipEncoder
from vedette.perception.moments import Moments, PendingMoment, start_moments
from vedette.perception.timeline import Job, Mark, read_windows
from vedette.spans import Span

# Waiting moments keep the encoder busy while the decoder works through idle footage.
MAX_WAITING_MOMENTS = 64


@dataclass(frozen=True)
class Result:
    """What was found in `mark.job` since the result before."""

    mark: Mark
    moments: Moments
    thumbnails: list[bytes]
    active: list[Span]


@dataclass(frozen=True)
class _PendingResult:
    mark: Mark
    moments: list[PendingMoment]
    active: list[Span]

    def is_ready(self) -> bool:
        return all(moment.vector.done() for moment in self.moments)

    def result(self) -> Result:
        moments = Moments.join([moment.result() for moment in self.moments])
        return Result(self.mark, moments, [m.thumbnail for m in self.moments], self.active)


def analyse(jobs: Iterable[Job], encoder: ClipEncoder, gate: bool = True) -> Iterator[Result]:
    """Results in order, one for every second or two of footage. A job's last one is final."""
    waiting: deque[_PendingResult] = deque()
    waiting_moments = 0
    try:
        for pending in _start_results(deque(jobs), encoder, gate):
            waiting.append(pending)
            waiting_moments += len(pending.moments)
            while waiting and (waiting[0].is_ready() or waiting_moments > MAX_WAITING_MOMENTS):
                waiting_moments -= len(waiting[0].moments)
                yield waiting.popleft().result()
        yield from (pending.result() for pending in waiting)
    finally:  # Otherwise Ctrl-C would wait for the whole queue.
        for moment in (moment for pending in waiting for moment in pending.moments):
            moment.vector.cancel()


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


def _start_results(jobs: deque[Job], encoder: ClipEncoder, gate: bool) -> Iterator[_PendingResult]:
    encoder.load()
    while jobs:
        moments: list[PendingMoment] = []
        active: list[Span] = []
        try:
            for item in read_windows(list(jobs), gate):
                if isinstance(item, Mark):
                    if item.is_final:
                        jobs.popleft()
                    yield _PendingResult(item, moments, active)
                    moments, active = [], []
                else:
                    moments += start_moments(item, encoder)
                    active.append(item.active)
        except Exception as error:  # Whatever one file does, the others must still be read.
            cause = f"an unexpected error stopped its analysis: {error!r}"
            yield _PendingResult(Mark(jobs.popleft(), 0.0, is_final=True, refusal=cause), [], [])
