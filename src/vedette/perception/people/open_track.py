"""One person or vehicle while the tracker follows them."""

import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import Box
from vedette.perception.people.kalman import KalmanFilter, Observation
from vedette.perception.people.schedule import CALM_LOOK_EVERY_S
from vedette.perception.people.template_matching import Trajectory, bridge
from vedette.perception.people.tracks import (
    MAX_CROPS,
    PATH,
    Crop,
    TrackUpdate,
)
from vedette.video.images import to_jpeg
from vedette.video.picture import Picture

SURE_SCORE = 0.95
MIN_SURE_HITS = 2
LEAD_IN_S, LEAVING_S = 3.0, 0.5
# Correlations of a box's pixels with what they were.
PATCH_SIDE, STIRRED_BELOW, UNCHANGED_ABOVE = 16, 0.95, 0.9
MIN_TRAVEL, MAX_DRIFT = 0.5, 0.3
MAX_CROP_SIDE = 256
EDGE = 0.005


class OpenTrack:
    """By its trajectory, it reaches past its first and last detection, but not to another pass."""

    def __init__(self, first: Observation, since_pass_s: float = 0.0) -> None:
        self._reach_s = min(since_pass_s, CALM_LOOK_EVERY_S)
        self.label = first.detection.label
        self.kalman = KalmanFilter(first)
        self.is_present = True
        self.box = first.detection.box
        self.seen_s = first.time_s
        self.confident_hits = 0
        self._template = _template(first.picture, self.box)
        self._origin, self._has_moved = first.centre, False
        self._crops: list[Crop] = []
        self._crops_made = 0
        self.forward: Trajectory = {}  # Where its pixels went since it was last seen.
        self._aspect = first.picture.aspect
        self._rows = self._travel(first.backward)[::-1]
        if self._travel(first.backward, MIN_TRAVEL):
            # One detection of something that travels is as good as two.
            self.confident_hits, self._has_moved = 1, True
        self._note(first)

    @property
    def is_confirmed(self) -> bool:
        """A bollard that the detector takes for a person is no track, nor is a parked car."""
        return self.confident_hits >= MIN_SURE_HITS and self._has_moved

    def update(self, observation: Observation) -> None:
        passed_s = observation.time_s - self.seen_s
        self._reach_s = min(passed_s, CALM_LOOK_EVERY_S)
        self.kalman.update(observation, passed_s)
        for time_s, centre in bridge(
            self.forward, observation.backward, MAX_DRIFT * observation.size
        ).items():
            if time_s > self.seen_s:
                share = (time_s - self.seen_s) / passed_s
                change = share * np.subtract(observation.detection.box, self.box)
                self._rows.append((time_s, self._placed(Box(*(self.box + change)), centre), 0.0))
        if self.label == "person":
            self._has_moved |= self._correlation(observation.picture) < STIRRED_BELOW
        else:
            travel = np.linalg.norm(observation.centre - self._origin) / observation.size
            self._has_moved |= bool(travel > MIN_TRAVEL)
        self._note(observation)

    def has_left(self, time_s: float) -> bool:
        """Whether its trajectory was lost before then, on its way out of the picture."""
        if len(self.forward) < 3:
            return False
        (first_s, first), *_, (last_s, last) = self.forward.items()
        across, down = last + (last - first) / (last_s - first_s) * LEAVING_S
        is_inside = 0 < across < self._aspect and 0 < down < 1
        return last_s < time_s - LEAVING_S / 2 and not is_inside

    def end(self, after_s: float) -> None:
        after_s = max(self.seen_s, after_s)
        self._rows += [row for row in self._travel(self.forward) if row[0] > after_s]

    def is_unchanged(self, picture: Picture) -> bool:
        return self._correlation(picture) > UNCHANGED_ABOVE

    def rest_until(self, time_s: float) -> None:
        if time_s > self.seen_s:
            self.seen_s = time_s
            self.kalman.stop()
            self._add_row(0.0)

    def take_update(self) -> TrackUpdate | None:
        if not self.is_confirmed or not self._rows:
            return None
        path, self._rows = np.array(self._rows, PATH), []
        return TrackUpdate(self, self.label, path, list(self._crops))

    def _note(self, observation: Observation) -> None:
        self.is_present, self.forward = True, {}
        self.was_confident = observation.detection.score >= SURE_SCORE
        self.confident_hits += self.was_confident
        self.box, self.seen_s = observation.detection.box, observation.time_s
        self._template = _template(observation.picture, self.box)
        self._add_row(observation.detection.score)
        if len(self._crops) == MAX_CROPS:
            times_s = [crop.time_s for crop in self._crops] + [self.seen_s]
            qualities = [crop.quality for crop in self._crops] + [_crop_quality(observation)]
            if (worst := _crop_to_drop(times_s, qualities)) == MAX_CROPS:
                return
            del self._crops[worst]
        self._crops_made += 1
        self._crops.append(_make_crop(observation, self._crops_made))

    def _add_row(self, score: float) -> None:
        self._rows.append((self.seen_s, self.box, score))
        if not self.is_confirmed:  # It may wait for hours. Its track starts as it begins to move.
            self._rows = [row for row in self._rows if row[0] > self.seen_s - LEAD_IN_S]
            self._crops = [crop for crop in self._crops if crop.time_s >= self._rows[0][0]]

    def _travel(
        self, trajectory: Trajectory, least: float = MIN_TRAVEL / 2
    ) -> list[tuple[float, Box, float]]:
        """Give its rows if it goes anywhere: one that stays put may be on the background."""
        places = [each for each in trajectory.items() if abs(each[0] - self.seen_s) < self._reach_s]
        size = max(self.box.width * self._aspect, self.box.height)
        if not places or np.hypot(*(places[-1][1] - places[0][1])) < least * size:
            return []
        return [(time_s, self._placed(self.box, centre), 0.0) for time_s, centre in places[1:]]

    def _placed(self, box: Box, centre: NDArray[np.float64]) -> Box:
        middle, half = centre / (self._aspect, 1), np.array([box.width, box.height]) / 2
        return Box(*np.r_[middle - half, middle + half].clip(0, 1).tolist())

    def _correlation(self, picture: Picture) -> float:
        return float(self._template @ _template(picture, self.box))


def _template(picture: Picture, box: Box) -> NDArray[np.float32]:
    patch = picture.grey_crop(box, PATCH_SIDE, PATCH_SIDE).ravel().astype(np.float32)
    patch -= patch.mean()
    return patch / max(float(np.linalg.norm(patch)), 1e-3)


def _crop_quality(observation: Observation) -> float:
    """Best is a sure, large and whole figure with nobody in the way."""
    box = observation.detection.box
    is_cut = min(box.left, box.top, 1 - box.right, 1 - box.bottom) < EDGE
    pixels = min(observation.size * observation.picture.shorter_side_pixels, MAX_CROP_SIDE)
    return float(
        observation.detection.score
        * pixels**0.5
        * 0.5**is_cut
        * 0.3 ** (not observation.is_unoccluded)
    )


def _make_crop(observation: Observation, serial: int) -> Crop:
    box, picture = observation.detection.box, observation.picture
    scale = min(
        picture.shorter_side_pixels / min(picture.aspect, 1), MAX_CROP_SIDE / observation.size
    )
    width, height = (max(4, round(s * scale)) for s in (box.width * picture.aspect, box.height))
    jpeg = to_jpeg(picture.crop(box, width, height))
    return Crop(serial, observation.time_s, _crop_quality(observation), jpeg)


def _crop_to_drop(times_s: list[float], qualities: list[float]) -> int:
    """The worst crop, counting against each how close it is to another: variety matters too."""
    apart_s = np.abs(np.subtract.outer(times_s, times_s)) + np.diag([np.inf] * len(times_s))
    return int(np.argmin(np.array(qualities) * (apart_s.min(axis=1).clip(max=10) + 0.1) ** 0.25))
