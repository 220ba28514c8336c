"""One person or vehicle while the tracker follows them."""

import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import Box
from vedette.perception.people.estimate import Estimate, Sighted
from vedette.perception.people.looks import CALM_LOOK_EVERY_S
from vedette.perception.people.tracks import (
    MAX_CROPS,
    PATH,
    Crop,
    TrackUpdate,
    crop_quality,
    crop_to_drop,
    make_crop,
)
from vedette.perception.people.trails import Trail, bridge
from vedette.video.picture import Picture

SURE_SCORE = 0.95
MIN_SURE_HITS = 2
LEAD_IN_S, LEAVING_S = 3.0, 0.5
# Correlations of a box's pixels with what they were.
PATCH_SIDE, STIRRED_BELOW, UNCHANGED_ABOVE = 16, 0.95, 0.9
MIN_TRAVEL = 0.5


class OpenTrack:
    """By its trail, it reaches past its first and last detection, but not to another look."""

    def __init__(self, first: Sighted, since_look_s: float = 0.0) -> None:
        self._reach_s = min(since_look_s, CALM_LOOK_EVERY_S)
        self.label = first.detection.label
        self.estimate = Estimate(first)
        self.is_present = True
        self.box = first.detection.box
        self.seen_s = first.time_s
        self.sure_hits = 0
        self._patch = _patch(first.picture, self.box)
        self._origin, self._has_moved = first.centre, False
        self._crops: list[Crop] = []
        self._crops_made = 0
        self.ahead: Trail = {}  # Where its pixels went since it was last seen.
        self._aspect = first.picture.aspect
        self._rows = self._travel(first.behind)[::-1]
        if self._travel(first.behind, MIN_TRAVEL):
            # One detection of something that travels is as good as two.
            self.sure_hits, self._has_moved = 1, True
        self._note(first)

    @property
    def is_real(self) -> bool:
        """A bollard that the detector takes for a person is no track, nor is a parked car."""
        return self.sure_hits >= MIN_SURE_HITS and self._has_moved

    def follow(self, seen: Sighted) -> None:
        passed_s = seen.time_s - self.seen_s
        self._reach_s = min(passed_s, CALM_LOOK_EVERY_S)
        self.estimate.update(seen, passed_s)
        for time_s, centre in bridge(self.ahead, seen.behind, seen.size).items():
            if time_s > self.seen_s:
                share = (time_s - self.seen_s) / passed_s
                change = share * np.subtract(seen.detection.box, self.box)
                self._rows.append((time_s, self._placed(Box(*(self.box + change)), centre), 0.0))
        if self.label == "person":
            self._has_moved |= self._likeness(seen.picture) < STIRRED_BELOW
        else:
            travel = np.linalg.norm(seen.centre - self._origin) / seen.size
            self._has_moved |= bool(travel > MIN_TRAVEL)
        self._note(seen)

    def has_left(self, time_s: float) -> bool:
        """Whether its trail was lost before then, on its way out of the picture."""
        if len(self.ahead) < 3:
            return False
        (first_s, first), *_, (last_s, last) = self.ahead.items()
        across, down = last + (last - first) / (last_s - first_s) * LEAVING_S
        is_inside = 0 < across < self._aspect and 0 < down < 1
        return last_s < time_s - LEAVING_S / 2 and not is_inside

    def end(self, after_s: float) -> None:
        after_s = max(self.seen_s, after_s)
        self._rows += [row for row in self._travel(self.ahead) if row[0] > after_s]

    def is_unchanged(self, picture: Picture) -> bool:
        return self._likeness(picture) > UNCHANGED_ABOVE

    def rest_until(self, time_s: float) -> None:
        if time_s > self.seen_s:
            self.seen_s = time_s
            self.estimate.stop()
            self._add_row(0.0)

    def take_update(self) -> TrackUpdate | None:
        if not self.is_real or not self._rows:
            return None
        path, self._rows = np.array(self._rows, PATH), []
        return TrackUpdate(self, self.label, path, list(self._crops))

    def _note(self, seen: Sighted) -> None:
        self.is_present, self.ahead = True, {}
        self.was_sure = seen.detection.score >= SURE_SCORE
        self.sure_hits += self.was_sure
        self.box, self.seen_s = seen.detection.box, seen.time_s
        self._patch = _patch(seen.picture, self.box)
        self._add_row(seen.detection.score)
        if len(self._crops) == MAX_CROPS:
            times_s = [crop.time_s for crop in self._crops] + [self.seen_s]
            qualities = [crop.quality for crop in self._crops] + [crop_quality(seen)]
            if (worst := crop_to_drop(times_s, qualities)) == MAX_CROPS:
                return
            del self._crops[worst]
        self._crops_made += 1
        self._crops.append(make_crop(seen, self._crops_made))

    def _add_row(self, score: float) -> None:
        self._rows.append((self.seen_s, self.box, score))
        if not self.is_real:  # It may wait for hours. Its track starts as it begins to move.
            self._rows = [row for row in self._rows if row[0] > self.seen_s - LEAD_IN_S]
            self._crops = [crop for crop in self._crops if crop.time_s >= self._rows[0][0]]

    def _travel(
        self, trail: Trail, least: float = MIN_TRAVEL / 2
    ) -> list[tuple[float, Box, float]]:
        """The trail as rows, if it goes anywhere: one that stays put may be on the background."""
        places = [each for each in trail.items() if abs(each[0] - self.seen_s) < self._reach_s]
        size = max(self.box.width * self._aspect, self.box.height)
        if not places or np.hypot(*(places[-1][1] - places[0][1])) < least * size:
            return []
        return [(time_s, self._placed(self.box, centre), 0.0) for time_s, centre in places[1:]]

    def _placed(self, box: Box, centre: NDArray[np.float64]) -> Box:
        middle, half = centre / (self._aspect, 1), np.array([box.width, box.height]) / 2
        return Box(*np.r_[middle - half, middle + half].clip(0, 1).tolist())

    def _likeness(self, picture: Picture) -> float:
        return float(self._patch @ _patch(picture, self.box))


def _patch(picture: Picture, box: Box) -> NDArray[np.float32]:
    patch = picture.grey_crop(box, PATCH_SIDE, PATCH_SIDE).ravel().astype(np.float32)
    patch -= patch.mean()
    return patch / max(float(np.linalg.norm(patch)), 1e-3)
