"""Join one camera's detections into tracks, by their times."""

import math
from dataclasses import replace

import numpy as np

from vedette.core.boxes import Box, best_pairs, shared_areas
from vedette.perception.people.background import Background, is_wide
from vedette.perception.people.detector import Detection
from vedette.perception.people.estimate import Sighted
from vedette.perception.people.looks import CALM_LOOK_EVERY_S, LOOK_EVERY_S, Look
from vedette.perception.people.open_track import MIN_SURE_HITS, SURE_SCORE, OpenTrack
from vedette.perception.people.tracks import TrackUpdate
from vedette.perception.people.trails import Frame, follow
from vedette.video.picture import Picture

MAX_MISFIT, MAX_UNSURE_MISFIT = 12.0, 5.0
LEFT_MISFIT = 6.0  # Whoever comes in where someone went out is seldom the same person.
MAX_UNSEEN_S = 4.0
COVERED_SHARE, PART_SHARE = 0.15, 0.7
# A box this much flatter than a moment ago, and partly in its place, is the same person falling.
FLATTENING, MIN_FALL_OVERLAP = 1.4, 0.1


class Tracker:
    """Takes the looks of one timeline in order, with times in timeline seconds."""

    def __init__(self) -> None:
        self._open: list[OpenTrack] = []
        self._ended: list[OpenTrack] = []
        self._background = Background()
        self._looked_s = -math.inf
        self._frames: list[Frame] = []

    def see(self, look: Look) -> None:
        picture, time_s = look.picture, look.time_s
        self.idle_until(time_s - LOOK_EVERY_S)
        self._background.compare(picture)
        self._follow_pixels([*look.frames, Frame.of(picture, time_s)])
        sighted = [
            replace(seen, behind=follow(seen.detection.box, self._frames[::-1]))
            for seen in _sighted(look)
            if seen.detection.score >= SURE_SCORE
            or not self._background.is_empty(seen.detection.box)
        ]
        gains = np.array([[_gain(track, seen) for seen in sighted] for track in self._open])
        gains = gains.reshape(len(self._open), len(sighted))
        pairs = zip(*best_pairs(gains), strict=True)
        matched = {int(row): int(column) for row, column in pairs if gains[row, column] > 0}
        taken = [sighted[column].detection for column in matched.values()]
        for row, track in enumerate(self._open):
            if row in matched:
                track.follow(sighted[matched[row]])
            else:
                self._look_for(track, look, taken)
        present = [Detection(t.label, 1, t.box) for t in self._open if t.is_present]
        for column, seen in enumerate(sighted):
            is_new = column not in matched.values() and seen.detection.score >= SURE_SCORE
            if is_new and not _is_part_of(seen.detection, present):
                self._open.append(OpenTrack(seen, time_s - self._looked_s))
        sure = [seen.detection.box for seen in sighted if seen.detection.score >= SURE_SCORE]
        self._background.learn(sure + [_reach(track, picture) for track in self._open])
        self._looked_s = time_s

    def _follow_pixels(self, new_frames: list[Frame]) -> None:
        def since(time_s: float) -> list[Frame]:
            return [frame for frame in self._frames if frame.time_s >= time_s - 1e-6]

        self._frames += new_frames
        self._frames = since(min([self._looked_s, *(track.seen_s for track in self._open)]))
        for track in self._open:
            track.ahead = follow(track.box, later) if (later := since(track.seen_s)) else {}

    def _look_for(self, track: OpenTrack, look: Look, taken: list[Detection]) -> None:
        """The detector often loses someone who lies down. While their pixels stay, so do they."""
        picture, time_s = look.picture, look.time_s
        track.is_present = False
        if _is_part_of(Detection(track.label, 0, track.box), taken):
            return
        is_covered = self._background.is_covered(track.box)
        is_down = track.label == "person" and is_wide(track.box, picture) and is_covered
        is_there = is_covered or (track.was_sure and not self._background.is_empty(track.box))
        if is_down or (is_there and track.is_unchanged(picture)):
            track.is_present = True
            track.rest_until(time_s)
        elif track.label == "person" and track.is_real:
            others = [detection.box for detection in taken]
            if box := self._background.find_lying(track.box, others):
                track.follow(
                    Sighted(Detection("person", 0.0, box), time_s, picture, is_clear=False)
                )

    def idle_until(self, time_s: float) -> None:
        """Nothing has moved since the last look, so whoever was there then still is."""
        still_open = []
        for track in self._open:
            if track.is_present and time_s > self._looked_s + CALM_LOOK_EVERY_S:
                track.rest_until(time_s)
            patience_s = MAX_UNSEEN_S if track.sure_hits >= MIN_SURE_HITS else LOOK_EVERY_S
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


def _gain(track: OpenTrack, seen: Sighted) -> float:
    """Above zero where the two may belong together."""
    found = seen.detection
    if found.label != track.label:
        return 0.0
    limit = MAX_MISFIT if found.score >= SURE_SCORE else MAX_UNSURE_MISFIT
    gain = limit - track.estimate.misfit(seen, seen.time_s - track.seen_s)
    gain -= LEFT_MISFIT * track.has_left(seen.time_s)
    flattening = found.box.width / found.box.height / (track.box.width / track.box.height)
    # A fall breaks every prediction, as does rolling over: so overlap is enough, as a last resort.
    is_down = is_wide(found.box, seen.picture) and track.is_present
    is_down |= flattening > FLATTENING and found.score >= SURE_SCORE
    overlap = shared_areas(np.array(track.box), np.array(found.box)).item()
    return max(gain, overlap if is_down and overlap > MIN_FALL_OVERLAP else 0.0)


def _reach(track: OpenTrack, picture: Picture) -> Box:
    """Someone who has just been lost may lie a body's length away."""
    across = 0 if track.is_present else track.box.height / picture.aspect
    return track.box._replace(left=track.box.left - across, right=track.box.right + across)


def _sighted(look: Look) -> list[Sighted]:
    detections = look.detections.result()
    sure = [detection for detection in detections if detection.score >= SURE_SCORE]
    return [
        Sighted(each, look.time_s, look.picture, not _is_part_of(each, others, COVERED_SHARE))
        for each in detections
        for others in [[other for other in sure if other is not each]]
    ]


def _is_part_of(detection: Detection, others: list[Detection], share: float = PART_SHARE) -> bool:
    boxes = np.array([other.box for other in others if other.label == detection.label])
    return bool((shared_areas(np.array(detection.box), boxes, of_first=True) > share).any())
