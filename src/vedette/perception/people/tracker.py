"""Join one camera's detections into tracks, by their times."""

import math
from dataclasses import dataclass, field

import numpy as np

from vedette.core.boxes import Box, best_pairs, shared_areas
from vedette.perception.change import ChangeSettings
from vedette.perception.people.background import Background, BackgroundSettings
from vedette.perception.people.detector import Detection, DetectionSettings
from vedette.perception.people.kalman import KalmanSettings, Observation
from vedette.perception.people.open_track import OpenTrack, TrackSettings
from vedette.perception.people.schedule import DetectorPass, ScheduleSettings
from vedette.perception.people.template_matching import GreyFrame, TemplateSettings, track_template
from vedette.perception.people.tracks import TrackUpdate
from vedette.video.picture import Picture


@dataclass(frozen=True)
class TrackerSettings:
    """How detections are matched to tracks, and the settings of the tracker's parts."""

    # The highest Kalman cost at which a confident detection, or any other, may join a track.
    max_cost: float = 12.0
    max_weak_cost: float = 5.0
    reentry_cost: float = 6.0  # Whoever comes in where someone went out is seldom the same person.
    max_unseen_s: float = 4.0  # A lost track ends after this long.
    # A box with this much of it inside another is occluded, or is only a part of that one.
    occluded_share: float = 0.15
    part_share: float = 0.7
    # A box this much flatter than just before, and partly in its place, is the same person falling.
    flattening: float = 1.4
    min_fall_overlap: float = 0.1

    detection: DetectionSettings = field(default_factory=DetectionSettings)
    track: TrackSettings = field(default_factory=TrackSettings)
    kalman: KalmanSettings = field(default_factory=KalmanSettings)
    template: TemplateSettings = field(default_factory=TemplateSettings)
    background: BackgroundSettings = field(default_factory=BackgroundSettings)


class Tracker:
    """Follows the objects of one timeline. All times are in timeline seconds.

    `schedule` must be the scheduler's: a longer wait than it allows means that nothing moved.
    """

    def __init__(
        self, settings: TrackerSettings, schedule: ScheduleSettings, change: ChangeSettings
    ) -> None:
        self._settings, self._schedule = settings, schedule
        self._open: list[OpenTrack] = []
        self._ended: list[OpenTrack] = []
        self._background = Background(settings.background, change)
        self._last_pass_s = -math.inf
        self._frames: list[GreyFrame] = []

    def update(self, detector_pass: DetectorPass) -> None:
        """Take the next pass: match its detections to the tracks, and start tracks for the rest."""
        picture, time_s = detector_pass.picture, detector_pass.time_s
        self.idle_until(time_s - self._schedule.every_s)
        self._background.compare(picture)
        self._track_templates([*detector_pass.frames, GreyFrame.of(picture, time_s)])
        observations = self._observations(detector_pass)
        gains = np.array([[self._gain(t, each) for each in observations] for t in self._open])
        gains = gains.reshape(len(self._open), len(observations))
        pairs = zip(*best_pairs(gains), strict=True)
        matched = {int(row): int(column) for row, column in pairs if gains[row, column] > 0}
        taken = [observations[column].detection for column in matched.values()]
        for row, track in enumerate(self._open):
            if row in matched:
                track.update(observations[matched[row]])
            else:
                self._keep_undetected(track, picture, time_s, taken)
        self._start_tracks([o for n, o in enumerate(observations) if n not in matched.values()])
        occupied = [o.detection.box for o in observations if self._is_confident(o.detection)]
        self._background.learn(occupied + [_reach(track, picture) for track in self._open])
        self._last_pass_s = time_s

    def idle_until(self, time_s: float) -> None:
        """Advance to a time before which no pass will come, and end the tracks that are lost.

        Nothing has moved since the last pass, so whoever was there then still is.
        """
        still_open = []
        for track in self._open:
            if track.is_present and time_s > self._last_pass_s + self._schedule.calm_every_s:
                track.rest_until(time_s)
            is_known = track.confident_hits >= self._settings.track.min_confident_hits
            patience_s = self._settings.max_unseen_s if is_known else self._schedule.every_s
            if track.is_present or time_s - track.seen_s < patience_s:
                still_open.append(track)
            else:
                self._ended.append(track)
        self._open = still_open

    def take_updates(self, tails_after_s: float = -math.inf) -> list[TrackUpdate]:
        """Give what each confirmed track has gained since the last call.

        A track that has ended gets a tail from template matching, but only after `tails_after_s`.
        """
        for track in self._ended:
            track.end(tails_after_s)
        tracks, self._ended = self._ended + self._open, []
        return [update for track in tracks if (update := track.take_update())]

    def _is_confident(self, detection: Detection) -> bool:
        return detection.score >= self._settings.track.confident_score

    def _track_templates(self, new_frames: list[GreyFrame]) -> None:
        def since(time_s: float) -> list[GreyFrame]:
            return [frame for frame in self._frames if frame.time_s >= time_s - 1e-6]

        self._frames += new_frames
        self._frames = since(min([self._last_pass_s, *(track.seen_s for track in self._open)]))
        template = self._settings.template
        for track in self._open:
            later = since(track.seen_s)
            track.forward = track_template(track.box, later, template) if later else {}

    def _observations(self, detector_pass: DetectorPass) -> list[Observation]:
        """The pass's detections, less the weak ones where the empty scene shows."""
        settings, picture, time_s = self._settings, detector_pass.picture, detector_pass.time_s
        detections = detector_pass.detections.result(settings=settings.detection)
        confident = [each for each in detections if self._is_confident(each)]
        observations = []
        for each in detections:
            if self._is_confident(each) or not self._background.is_empty(each.box):
                others = [other for other in confident if other is not each]
                is_unoccluded = not _is_part_of(each, others, settings.occluded_share)
                backward = track_template(each.box, self._frames[::-1], settings.template)
                observations.append(Observation(each, time_s, picture, is_unoccluded, backward))
        return observations

    def _gain(self, track: OpenTrack, observation: Observation) -> float:
        """Above zero where the two may belong together."""
        settings, found = self._settings, observation.detection
        if found.label != track.label:
            return 0.0
        limit = settings.max_cost if self._is_confident(found) else settings.max_weak_cost
        gain = limit - track.kalman.cost(observation, observation.time_s - track.seen_s)
        gain -= settings.reentry_cost * track.has_left(observation.time_s)
        flattening = found.box.width / found.box.height / (track.box.width / track.box.height)
        # A fall breaks every prediction, as does rolling over: so overlap is a last resort.
        is_down = self._background.is_wide(found.box) and track.is_present
        is_down |= flattening > settings.flattening and self._is_confident(found)
        overlap = shared_areas(np.array(track.box), np.array(found.box)).item()
        return max(gain, overlap if is_down and overlap > settings.min_fall_overlap else 0.0)

    def _keep_undetected(
        self, track: OpenTrack, picture: Picture, time_s: float, taken: list[Detection]
    ) -> None:
        """The detector often loses someone who lies down. While their pixels stay, so do they."""
        track.is_present = False
        if _is_part_of(Detection(track.label, 0, track.box), taken, self._settings.part_share):
            return
        is_covered = self._background.is_covered(track.box)
        is_down = track.label == "person" and self._background.is_wide(track.box) and is_covered
        is_there = is_covered or (track.was_confident and not self._background.is_empty(track.box))
        if is_down or (is_there and track.is_unchanged(picture)):
            track.is_present = True
            track.rest_until(time_s)
        elif track.label == "person" and track.is_confirmed:
            others = [detection.box for detection in taken]
            if box := self._background.find_lying(track.box, others):
                lying = Detection("person", 0.0, box)
                track.update(Observation(lying, time_s, picture, is_unoccluded=False))

    def _start_tracks(self, unmatched: list[Observation]) -> None:
        settings, max_reach_s = self._settings, self._schedule.calm_every_s
        present = [Detection(t.label, 1, t.box) for t in self._open if t.is_present]
        self._open += [
            OpenTrack(o, o.time_s - self._last_pass_s, max_reach_s, settings.track, settings.kalman)
            for o in unmatched
            if self._is_confident(o.detection)
            and not _is_part_of(o.detection, present, settings.part_share)
        ]


def _reach(track: OpenTrack, picture: Picture) -> Box:
    """Someone who has just been lost may lie a body's length away."""
    across = 0 if track.is_present else track.box.height / picture.aspect
    return track.box._replace(left=track.box.left - across, right=track.box.right + across)


def _is_part_of(detection: Detection, others: list[Detection], share: float) -> bool:
    boxes = np.array([other.box for other in others if other.label == detection.label])
    return bool((shared_areas(np.array(detection.box), boxes, of_first=True) > share).any())
