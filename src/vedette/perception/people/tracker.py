"""Join one camera's detections into tracks, by their times."""

import math
from dataclasses import replace

import numpy as np

from vedette.core.boxes import Box, best_pairs, shared_areas
from vedette.perception.people.background import Background, is_wide
from vedette.perception.people.detector import Detection
from vedette.perception.people.kalman import Observation
from vedette.perception.people.open_track import MIN_SURE_HITS, SURE_SCORE, OpenTrack
from vedette.perception.people.schedule import CALM_LOOK_EVERY_S, LOOK_EVERY_S, DetectorPass
from vedette.perception.people.template_matching import GreyFrame, track_template
from vedette.perception.people.tracks import TrackUpdate
from vedette.video.picture import Picture

MAX_MISFIT, MAX_UNSURE_MISFIT = 12.0, 5.0
LEFT_MISFIT = 6.0  # Whoever comes in where someone went out is seldom the same person.
MAX_UNSEEN_S = 4.0
COVERED_SHARE, PART_SHARE = 0.15, 0.7
# A box this much flatter than a moment ago, and partly in its place, is the same person falling.
FLATTENING, MIN_FALL_OVERLAP = 1.4, 0.1


class Tracker:
    """Takes the detector passes of one timeline in order, with times in timeline seconds."""

    def __init__(self) -> None:
        self._open: list[OpenTrack] = []
        self._ended: list[OpenTrack] = []
        self._background = Background()
        self._last_pass_s = -math.inf
        self._frames: list[GreyFrame] = []

    def update(self, detector_pass: DetectorPass) -> None:
        picture, time_s = detector_pass.picture, detector_pass.time_s
        self.idle_until(time_s - LOOK_EVERY_S)
        self._background.compare(picture)
        self._track_templates([*detector_pass.frames, GreyFrame.of(picture, time_s)])
        observations = [
            replace(
                observation, backward=track_template(observation.detection.box, self._frames[::-1])
            )
            for observation in _observations(detector_pass)
            if observation.detection.score >= SURE_SCORE
            or not self._background.is_empty(observation.detection.box)
        ]
        gains = np.array(
            [[_gain(track, observation) for observation in observations] for track in self._open]
        )
        gains = gains.reshape(len(self._open), len(observations))
        pairs = zip(*best_pairs(gains), strict=True)
        matched = {int(row): int(column) for row, column in pairs if gains[row, column] > 0}
        taken = [observations[column].detection for column in matched.values()]
        for row, track in enumerate(self._open):
            if row in matched:
                track.update(observations[matched[row]])
            else:
                self._keep_undetected(track, detector_pass, taken)
        present = [Detection(t.label, 1, t.box) for t in self._open if t.is_present]
        for column, observation in enumerate(observations):
            is_new = column not in matched.values() and observation.detection.score >= SURE_SCORE
            if is_new and not _is_part_of(observation.detection, present):
                self._open.append(OpenTrack(observation, time_s - self._last_pass_s))
        confident = [
            observation.detection.box
            for observation in observations
            if observation.detection.score >= SURE_SCORE
        ]
        self._background.learn(confident + [_reach(track, picture) for track in self._open])
        self._last_pass_s = time_s

    def _track_templates(self, new_frames: list[GreyFrame]) -> None:
        def since(time_s: float) -> list[GreyFrame]:
            return [frame for frame in self._frames if frame.time_s >= time_s - 1e-6]

        self._frames += new_frames
        self._frames = since(min([self._last_pass_s, *(track.seen_s for track in self._open)]))
        for track in self._open:
            track.forward = (
                track_template(track.box, later) if (later := since(track.seen_s)) else {}
            )

    def _keep_undetected(
        self, track: OpenTrack, detector_pass: DetectorPass, taken: list[Detection]
    ) -> None:
        """The detector often loses someone who lies down. While their pixels stay, so do they."""
        picture, time_s = detector_pass.picture, detector_pass.time_s
        track.is_present = False
        if _is_part_of(Detection(track.label, 0, track.box), taken):
            return
        is_covered = self._background.is_covered(track.box)
        is_down = track.label == "person" and is_wide(track.box, picture) and is_covered
        is_there = is_covered or (track.was_confident and not self._background.is_empty(track.box))
        if is_down or (is_there and track.is_unchanged(picture)):
            track.is_present = True
            track.rest_until(time_s)
        elif track.label == "person" and track.is_confirmed:
            others = [detection.box for detection in taken]
            if box := self._background.find_lying(track.box, others):
                track.update(
                    Observation(Detection("person", 0.0, box), time_s, picture, is_unoccluded=False)
                )

    def idle_until(self, time_s: float) -> None:
        """Nothing has moved since the last pass, so whoever was there then still is."""
        still_open = []
        for track in self._open:
            if track.is_present and time_s > self._last_pass_s + CALM_LOOK_EVERY_S:
                track.rest_until(time_s)
            patience_s = MAX_UNSEEN_S if track.confident_hits >= MIN_SURE_HITS else LOOK_EVERY_S
            if track.is_present or time_s - track.seen_s < patience_s:
                still_open.append(track)
            else:
                self._ended.append(track)
        self._open = still_open

    def take_updates(self, tails_after_s: float = -math.inf) -> list[TrackUpdate]:
        for track in self._ended:
            track.end(tails_after_s)
        tracks, self._ended = self._ended + self._open, []
        return [update for track in tracks if (update := track.take_update())]


def _gain(track: OpenTrack, observation: Observation) -> float:
    """Above zero where the two may belong together."""
    found = observation.detection
    if found.label != track.label:
        return 0.0
    limit = MAX_MISFIT if found.score >= SURE_SCORE else MAX_UNSURE_MISFIT
    gain = limit - track.kalman.cost(observation, observation.time_s - track.seen_s)
    gain -= LEFT_MISFIT * track.has_left(observation.time_s)
    flattening = found.box.width / found.box.height / (track.box.width / track.box.height)
    # A fall breaks every prediction, as does rolling over: so overlap is enough, as a last resort.
    is_down = is_wide(found.box, observation.picture) and track.is_present
    is_down |= flattening > FLATTENING and found.score >= SURE_SCORE
    overlap = shared_areas(np.array(track.box), np.array(found.box)).item()
    return max(gain, overlap if is_down and overlap > MIN_FALL_OVERLAP else 0.0)


def _reach(track: OpenTrack, picture: Picture) -> Box:
    """Someone who has just been lost may lie a body's length away."""
    across = 0 if track.is_present else track.box.height / picture.aspect
    return track.box._replace(left=track.box.left - across, right=track.box.right + across)


def _observations(detector_pass: DetectorPass) -> list[Observation]:
    detections = detector_pass.detections.result()
    confident = [detection for detection in detections if detection.score >= SURE_SCORE]
    return [
        Observation(
            each,
            detector_pass.time_s,
            detector_pass.picture,
            not _is_part_of(each, others, COVERED_SHARE),
        )
        for each in detections
        for others in [[other for other in confident if other is not each]]
    ]


def _is_part_of(detection: Detection, others: list[Detection], share: float = PART_SHARE) -> bool:
    boxes = np.array([other.box for other in others if other.label == detection.label])
    return bool((shared_areas(np.array(detection.box), boxes, of_first=True) > share).any())
