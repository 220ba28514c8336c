"""Carry tracks and follow-ups across the contiguous files of one camera.

Readers and results count seconds from the start of a file. The tracker and the follow-ups count
them from the start of the timeline's first file. This module alone converts between the two.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from vedette.perception.follow_up import FollowUps, Place
from vedette.perception.people.schedule import DetectorPass
from vedette.perception.people.tracker import Tracker
from vedette.perception.people.tracks import TrackUpdate
from vedette.perception.settings import PerceptionSettings


class TimelineState:
    """The state that outlasts a file. All times that go in or come out are in file seconds."""

    def __init__(self, settings: PerceptionSettings) -> None:
        self._tracker = Tracker(settings.tracker, settings.schedule, settings.change)
        self._follow_ups = FollowUps(settings.follow_up)
        self._file_start_s = 0.0

    def end_file(self, duration_s: float) -> None:
        """Count later times from the start of the next file, which follows without a break."""
        self._file_start_s += duration_s

    def track(self, passes: Iterable[DetectorPass], until_s: float) -> list[TrackUpdate]:
        """Track through all the passes up to `until_s`, and give what the tracks gained."""
        for each in passes:
            frames = [replace(f, time_s=self._to_timeline(f.time_s)) for f in each.frames]
            self._tracker.update(
                replace(each, time_s=self._to_timeline(each.time_s), frames=frames)
            )
        self._tracker.idle_until(self._to_timeline(until_s))
        # What a lost track did before this file's start has no place in the file's paths.
        updates = self._tracker.take_updates(tails_after_s=self._file_start_s)
        return [self._update_in_file(update) for update in updates]

    def add_follow_up(self, place: Place) -> None:
        """Have the place seen again later, perhaps in another file."""
        self._follow_ups.add(replace(place, time_s=self._to_timeline(place.time_s)))

    def due_follow_ups(self, time_s: float) -> Iterator[Place]:
        """Give the places to see again now. One from an earlier file has a negative time."""
        for place in self._follow_ups.due(self._to_timeline(time_s)):
            yield replace(place, time_s=self._to_file(place.time_s))

    def _to_timeline(self, file_s: float) -> float:
        return file_s + self._file_start_s

    def _to_file(self, timeline_s: float) -> float:
        return timeline_s - self._file_start_s

    def _update_in_file(self, update: TrackUpdate) -> TrackUpdate:
        path = update.path.copy()
        path["time_s"] -= self._file_start_s
        crops = [replace(crop, time_s=self._to_file(crop.time_s)) for crop in update.crops]
        return replace(update, path=path, crops=crops)
