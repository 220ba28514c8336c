"""The whole of perception, as a function from files to results. It stores nothing."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from vedette.core.boxes import Box
from vedette.core.errors import VedetteError
from vedette.core.spans import Gap, Span
from vedette.perception.encoder import ClipEncoder
from vedette.perception.follow_up import Place, start_follow_up
from vedette.perception.moments import Moments, PendingMoment, start_moment
from vedette.perception.pace import Mover, PacedEncoder, find_movers
from vedette.perception.people.detector import Detector
from vedette.perception.people.schedule import DetectionScheduler, DetectorPass
from vedette.perception.people.tracks import TrackUpdate
from vedette.perception.reading import Job, Watermark, read_windows
from vedette.perception.scenes import Scene, ScenePicker
from vedette.perception.settings import DEFAULT_SETTINGS, PerceptionSettings
from vedette.perception.timeline import TimelineState
from vedette.perception.verification import ROUNDS, MomentClip, Proposer, Verification, Verifier
from vedette.perception.visibility import TOO_DARK, is_too_dark, poor_motion
from vedette.perception.windows import WINDOW_S, Window

# Waiting work keeps the networks busy while the decoder goes through idle footage. Each piece
# holds up to a whole picture, and a large one counts as several.
MAX_WAITING, PIXELS_A_PIECE = 40, 4_000_000

Read = Callable[[Iterable[Job]], Iterator[Window | Watermark]]


@dataclass(frozen=True)
class Perceivers:
    """The networks to run, and the settings to run them by.

    `encoder` makes moments, `tracker` is the detector that tracks are made from, and `proposer`
    picks the moments that go to `verifiers`. What is left out is not done.
    """

    encoder: ClipEncoder | None = None
    tracker: Detector | None = None
    proposer: Proposer | None = None
    verifiers: Sequence[Verifier] = ()
    settings: PerceptionSettings = DEFAULT_SETTINGS

    def load(self, wait: bool = False) -> None:
        """Start loading the networks. With `wait`, load the verifiers' too, and warm all up."""
        networks = [each.load() for each in (self.encoder, self.tracker) if each]
        # Many scans make no proposal, so a verifier's networks otherwise load with the first.
        if wait:
            for network in networks + [n for each in self.verifiers for n in each.load()]:
                network.warm_up()


@dataclass(frozen=True)
class Result:
    """What was found in `mark.job` since the result before. Times are in file seconds."""

    mark: Watermark
    moments: Moments
    thumbnails: list[bytes]
    active: list[Span]
    tracks: list[TrackUpdate]
    scenes: list[Scene]
    unjudged: Sequence[Gap] = ()  # Where the footage is too poor, and why.


class _Moment:
    """A moment with all that its verifiers and a follow-up would need."""

    def __init__(self, pending: PendingMoment, clip: MomentClip, perceivers: Perceivers) -> None:
        self.pending, self.verification = pending, Verification(perceivers.verifiers, clip)
        self._known: Moments | None = None

    def verify(self, proposer: Proposer, round_number: int) -> None:
        """Wait for what has been started, and start a round of verifiers."""
        self.verification.start(self.result(), proposer, round_number)

    def result(self) -> Moments:
        self._known = self.verification.finish(self._known or self.pending.result())
        return self._known


@dataclass
class _Work:
    """What has been started for one result."""

    moments: list[_Moment] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)  # One for each moment that moves.
    passes: list[DetectorPass] = field(default_factory=list)
    scenes: list[Scene] = field(default_factory=list)
    active: list[Span] = field(default_factory=list)
    tracks: list[TrackUpdate] = field(default_factory=list)
    unjudged: list[Gap] = field(default_factory=list)
    is_encoding: bool = True

    def futures(self) -> list[Future[Any]]:
        own = [moment.pending.vector for moment in self.moments]
        # Once verifying has begun, a moment's own vector is there and takes no room.
        started = [future for moment in self.moments for future in moment.verification.futures()]
        return own * self.is_encoding + started + [each.detections.rows for each in self.passes]


Started = Iterator[tuple[Watermark, _Work]]


def analyse(
    jobs: Iterable[Job], perceivers: Perceivers, gate: bool = True
) -> Generator[Result, None, None]:
    """Analyse files in order, giving a result for every second or two of footage.

    A job's last result has a final mark. Tracks and follow-ups carry on across contiguous files.
    """
    read = partial(read_windows, gate=gate, settings=perceivers.settings)
    return _analyse(iter(jobs), read, perceivers, MAX_WAITING)


def analyse_live(jobs: Iterable[Job], read: Read, perceivers: Perceivers) -> Iterator[Result]:
    """Analyse the windows that `read` gives, which it cuts by settings of its own.

    Each result comes before anything more is read, so cameras take turns with the networks.
    """
    return _analyse(iter(jobs), read, perceivers, 0)


def analyse_clips(
    paths: Sequence[Path], perceivers: Perceivers, gate: bool = True
) -> Iterator[tuple[Moments, float]]:
    """Give each file's moments and length. Files never join, so names give nothing away."""
    parts: list[Moments] = []
    for result in analyse([Job(path) for path in paths], perceivers, gate):
        if result.mark.refusal:
            raise VedetteError(f"{result.mark.job.path}: {result.mark.refusal}")
        parts.append(result.moments)
        if result.mark.is_final:
            yield Moments.join(parts), result.mark.until_s
            parts = []


def _analyse(
    jobs: Iterator[Job], read: Read, perceivers: Perceivers, waiting: int
) -> Generator[Result, None, None]:
    perceivers.load()
    started = _when_ready(_start_work(jobs, read, perceivers), waiting)
    started = _when_ready(_track_and_verify(started, perceivers), waiting)
    for round_number in range(1, ROUNDS) if perceivers.proposer else ():
        started = _when_ready(_verify_again(started, perceivers, round_number), waiting)
    for mark, work in started:
        moments = Moments.join([each.result() for each in work.moments])
        thumbnails = [each.pending.thumbnail for each in work.moments]
        yield Result(
            mark, moments, thumbnails, work.active, work.tracks, work.scenes, work.unjudged
        )


def _start_work(jobs: Iterator[Job], read: Read, perceivers: Perceivers) -> Started:
    begun: deque[Job] = deque()
    follow_up_s = perceivers.settings.follow_up.after_s

    def remaining() -> Iterator[Job]:
        yield from list(begun)
        for job in jobs:
            begun.append(job)
            yield job

    while True:
        work, analysis, active_s, marked_s = _Work(), None, -math.inf, 0.0
        try:
            for item in read(remaining()):
                if isinstance(item, Window):
                    active_s = item.end_s
                    analysis = analysis or _FileAnalysis(perceivers, begun[0].done_until_s)
                    analysis.start(item, work)
                    continue
                marked_s = max(marked_s, item.job.done_until_s)
                if item.picture and is_too_dark(item.picture, perceivers.settings.visibility):
                    work.unjudged += [Gap(marked_s, item.until_s, TOO_DARK)] * (
                        marked_s < item.until_s
                    )
                marked_s = 0.0 if item.is_final else item.until_s
                is_wanted = perceivers.proposer and item.until_s < active_s + 2 * follow_up_s
                if item.is_final:
                    begun.popleft()
                    analysis, active_s = None, active_s - item.until_s
                yield item if is_wanted else replace(item, picture=None), work
                work = _Work()
            return
        except Exception as error:  # Whatever one file does, the others must still be read.
            if not begun:
                raise
            cause = f"an unexpected error stopped its analysis: {error!r}"
            yield Watermark(begun.popleft(), 0.0, is_final=True, refusal=cause), _Work()


class _FileAnalysis:
    """Starts the networks on the active windows of one file. Those by `after_s` are done."""

    def __init__(self, perceivers: Perceivers, after_s: float) -> None:
        settings, detector = perceivers.settings, perceivers.tracker
        self._encoder = perceivers.encoder and PacedEncoder(perceivers.encoder, settings.pace)
        self._scheduler = detector and DetectionScheduler(
            detector, settings.schedule, settings.change, after_s
        )
        self._picker = ScenePicker(settings.scenes)
        self._perceivers, self._after_s = perceivers, after_s

    def _movers(self, window: Window) -> list[Mover]:
        settings = self._perceivers.settings
        return find_movers(window, settings.pace, settings.regions, settings.change)

    def start(self, window: Window, work: _Work) -> None:
        if window.end_s <= self._after_s:
            next_end_s = math.floor(self._after_s) + 1
            if self._encoder and self._encoder.in_one_block(window.end_s, next_end_s):
                list(self._encoder.vectors(window, self._movers(window)))
            return
        work.active.append(window.active)
        movers, pictures = self._movers(window), window.pictures
        regions = [mover.region for mover in movers]
        work.unjudged += poor_motion(window, regions, self._perceivers.settings.visibility)
        if self._scheduler:
            is_calm = all(mover.is_easy_to_follow for mover in movers)
            work.passes += self._scheduler.passes(window, is_calm)
        if not self._encoder:
            return
        work.scenes += self._picker.scenes(window)
        for (region, flow, _), vector in self._encoder.vectors(window, movers):
            moment = start_moment(pictures, (window.start_s, window.end_s), region, flow, vector)
            box = Box(*moment.facts["box"][0].tolist())  # As stored, for the same crops later.
            clip = MomentClip(pictures, box, window.earlier, window.later)
            work.places.append(Place(window.end_s, region.box, window.energy))
            work.moments.append(_Moment(moment, clip, self._perceivers))


def _track_and_verify(started: Started, perceivers: Perceivers) -> Started:
    """Track what the detector saw, and start the verifiers on the proposals."""
    timeline, encoder, proposer = (
        TimelineState(perceivers.settings),
        perceivers.encoder,
        perceivers.proposer,
    )
    for mark, work in started:
        # The next window may still reach back before the mark.
        tracks = timeline.track(work.passes, mark.until_s - (0 if mark.is_final else WINDOW_S))
        if encoder and proposer:
            for moment, place in zip(work.moments, work.places, strict=True):
                moment.verify(proposer, 0)
                if proposer.needs_follow_up(moment.pending.result()):
                    timeline.add_follow_up(place)
            if mark.picture:
                for place in timeline.due_follow_ups(mark.until_s):
                    pending, clip = start_follow_up(encoder, place, mark.picture, mark.until_s)
                    work.moments.append(_Moment(pending, clip, perceivers))
                    work.moments[-1].verify(proposer, 0)
        yield (
            replace(mark, picture=None),
            replace(work, places=[], passes=[], tracks=tracks, is_encoding=False),
        )
        if not mark.runs_on:
            timeline = TimelineState(perceivers.settings)
        elif mark.is_final:
            timeline.end_file(mark.until_s)


def _verify_again(started: Started, perceivers: Perceivers, round_number: int) -> Started:
    assert perceivers.proposer
    for mark, work in started:
        for moment in work.moments:
            moment.verify(perceivers.proposer, round_number)
        yield mark, work


def _when_ready(started: Started, most: int) -> Started:
    waiting: deque[tuple[Watermark, _Work]] = deque()
    load = 0

    def load_of(mark: Watermark, work: _Work) -> int:
        pictures = [mark.picture, *(each.picture for each in work.passes)]
        pixels = sum(math.prod(picture.stored_size) for picture in pictures if picture)
        return max(len(work.futures()), math.ceil(pixels / PIXELS_A_PIECE))

    try:
        for item in started:
            waiting.append(item)
            load += load_of(*item)
            while waiting and (load > most or all(f.done() for f in waiting[0][1].futures())):
                load -= load_of(*waiting[0])
                yield waiting.popleft()
        while waiting:  # What has been passed on must not be cancelled below.
            yield waiting.popleft()
    finally:  # Otherwise Ctrl-C would wait for the whole queue.
        for future in (future for _, work in waiting for future in work.futures()):
            future.cancel()
