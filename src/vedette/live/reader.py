"""Read files as they grow, picture by picture. Under overload, skip ahead and say so."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from vedette.core.errors import UnreadableVideoError
from vedette.core.spans import Gap, merge_gaps
from vedette.ingest.stages import SHED
from vedette.live.vitals import Vitals
from vedette.perception.clocks import Clocks
from vedette.perception.gate import pictures_match
from vedette.perception.reading import WARM_UP_S, Job, Watermark, is_contiguous
from vedette.perception.settings import PerceptionSettings
from vedette.perception.windows import LATER_S, Window, WindowCutter
from vedette.video.decoder import Packet, packet_time_s
from vedette.video.growing import GrowingFile, can_follow, is_closed_mp4
from vedette.video.picture import Picture
from vedette.video.recent import RecentPictures
from vedette.video.recording import Recording
from vedette.video.replay import Replay

# A late alert is better than none, so nothing is shed until a camera is this far behind.
SHED_AT_S, SHED_TO_S = 30.0, 5.0
CLOCKS_EVERY_S, RECENT_S = 2.0, 5.0 + LATER_S


class Reader:
    """`lag_s` is how much longer reading has taken than the footage lasts, since it last waited."""

    def __init__(
        self, is_growing: Callable[[Path], bool], keeps_pictures: bool, settings: PerceptionSettings
    ) -> None:
        self._settings = settings
        self.vitals, self.replay, self.recent = Vitals(), Replay(), RecentPictures()
        self.watched_s = self.shed_s = self._lag_s = 0.0
        self._is_growing, self.keeps_pictures = is_growing, keeps_pictures
        self._paced_at = time.monotonic()

    @property
    def lag_s(self) -> float:
        return max(self._lag_s + time.monotonic() - self._paced_at, 0.0)

    def caught_up(self) -> None:
        self._lag_s, self._paced_at = 0.0, time.monotonic()

    def __call__(self, jobs: Iterable[Job]) -> Iterator[Window | Watermark]:
        """A mark that does not run on comes before each break in the timeline."""
        before: Watermark | None = None
        for job in jobs:
            runs_on = bool(before and is_contiguous(before.job.start, before.until_s, job.start))
            if not runs_on or job.done_until_s:
                self._clocks = Clocks(self._settings.clocks)
                self._cutter = WindowCutter(
                    self._clocks, self._settings.windows, self._settings.change
                )
                yield Watermark(job, job.done_until_s)
            try:
                with ExitStack() as files:
                    recording = self._open(job, files)
                    self.replay.start_file(recording, runs_on)
                    self.recent = RecentPictures()
                    yield from self._read(job, recording)
                    before = replace(
                        self._mark(job, recording, recording.duration_s), is_final=True
                    )
                    yield before
            except (UnreadableVideoError, OSError) as error:
                before = None
                yield Watermark(job, 0.0, is_final=True, refusal=str(error))

    def _open(self, job: Job, files: ExitStack) -> Recording:
        def expects_more() -> bool:
            if is_growing := self._is_growing(job.path):
                self.caught_up()
            return is_growing

        while (
            not (follows := can_follow(job.path)) and not is_closed_mp4(job.path) and expects_more()
        ):
            time.sleep(0.05)
        is_live = follows and self._is_growing(job.path)
        source = (
            files.enter_context(closing(GrowingFile(job.path, expects_more))) if is_live else None
        )
        return files.enter_context(job.open(source))

    def _read(self, job: Job, recording: Recording) -> Iterator[Window | Watermark]:
        self._shed: list[Gap] = []
        marked_s, compared = 0.0, None
        for picture in self._pictures(job, recording):
            self.vitals.see(picture)
            if self.keeps_pictures:
                self.recent.keep([picture], picture.time_s - RECENT_S)
            if compared is None or (passed_s := picture.time_s - compared.time_s) >= CLOCKS_EVERY_S:
                if compared:
                    pictures_match(self._clocks, compared, picture, passed_s, self._settings.change)
                compared = picture
            windows = list(self._cutter.add(picture))
            yield from windows
            if (until_s := self._cutter.done_until_s) >= marked_s + 1 or windows:
                marked_s = int(until_s)
                yield self._mark(job, recording, until_s)
        if not recording.decoder.pictures_decoded:
            raise UnreadableVideoError("none of its pictures can be decoded")
        yield from self._cutter.end_file(recording.duration_s)

    def _pictures(self, job: Job, recording: Recording) -> Iterator[Picture]:
        held: list[Packet] = []
        is_shedding, read_s = False, job.done_until_s
        for packet in recording.packets():
            self.replay.add(packet)
            time_s = packet_time_s(packet)
            held = [packet] if packet.is_keyframe else [*held, packet]
            if job.done_until_s and time_s < job.done_until_s - WARM_UP_S:
                self.caught_up()
                continue
            passed_s = max(time_s - read_s, 0.0)
            self._lag_s, self._paced_at = max(self.lag_s - passed_s, 0.0), time.monotonic()
            if packet.is_keyframe:
                was_shedding = is_shedding
                is_shedding = self._lag_s > (SHED_TO_S if is_shedding else SHED_AT_S)
                if is_shedding and not was_shedding:
                    yield from recording.decoder.finish()
            if is_shedding:
                self._shed = merge_gaps([*self._shed, Gap(read_s, read_s + passed_s, SHED)])
                self.shed_s += passed_s
            else:
                self.watched_s += passed_s
                yield from recording.decoder.decode(held, recording.duration_s)
            held, read_s = [], read_s + passed_s
        yield from recording.decoder.finish()

    def _mark(self, job: Job, recording: Recording, until_s: float) -> Watermark:
        gaps, notes = (*recording.gaps, *self._shed), tuple(recording.notes)
        until_s, picture = max(until_s, job.done_until_s), self._cutter.done_picture
        return Watermark(
            job, until_s, recording.bytes_read, gaps, notes, runs_on=True, picture=picture
        )
