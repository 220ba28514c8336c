"""One person or vehicle while the tracker follows them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import Box
from vedette.perception.people.kalman import KalmanFilter, KalmanSettings, Observation
from vedette.perception.people.template_matching import Trajectory, bridge
from vedette.perception.people.tracks import MAX_CROPS, PATH, Crop, TrackUpdate
from vedette.video.images import to_jpeg
from vedette.video.picture import Picture

TEMPLATE_SIDE = 16
MAX_CROP_SIDE = 256


@dataclass(frozen=True)
class TrackSettings:
    """When a track is confirmed, and how its path is filled in between detections.

    Lengths are in units of the box's longer side.
    """

    confident_score: float = 0.95  # Only such a detection starts a track.
    min_confident_hits: int = 2  # A track is confirmed by this many, once it has moved.
    lead_in_s: float = 3.0  # How much of its path from before that is kept.
    min_travel: float = 0.5  # What goes this far has moved.
    # Correlations of a box's pixels with what they were.
    moved_below: float = 0.95
    unchanged_above: float = 0.9
    max_drift: float = 0.3  # How far template matching may miss the next detection, and count.
    leaving_s: float = 0.5  # What would be outside the picture this soon is on its way out.
    edge: float = 0.005  # A box this near the picture's edge, in parts of it, makes a poor crop.


class OpenTrack:
    """One object's state, path and crops so far. Times are in timeline seconds.

    Template matching extends the path past its first and last detection, but not as far as another
    pass, and by `max_reach_s` at most. `since_pass_s` is the time from the pass before `first`.
    """

    def __init__(
        self,
        first: Observation,
        since_pass_s: float,
        max_reach_s: float,
        settings: TrackSettings,
        kalman: KalmanSettings,
    ) -> None:
        self._settings, self._max_reach_s = settings, max_reach_s
        self._reach_s = min(since_pass_s, max_reach_s)
        self.label = first.detection.label
        self.kalman = KalmanFilter(first, kalman)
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
        if self._travel(first.backward, share=1):
            # One detection of something that travels is as good as two.
            self.confident_hits, self._has_moved = 1, True
        self._note(first)

    @property
    def is_confirmed(self) -> bool:
        """Whether it was detected often enough and has moved, unlike a bollard or a parked car."""
        return self.confident_hits >= self._settings.min_confident_hits and self._has_moved

    def update(self, observation: Observation) -> None:
        """Extend the path to a matched observation, through the frames on the way."""
        passed_s = observation.time_s - self.seen_s
        self._reach_s = min(passed_s, self._max_reach_s)
        self.kalman.update(observation, passed_s)
        max_drift = self._settings.max_drift * observation.size
        for time_s, centre in bridge(self.forward, observation.backward, max_drift).items():
            if time_s > self.seen_s:
                share = (time_s - self.seen_s) / passed_s
                change = share * np.subtract(observation.detection.box, self.box)
                self._rows.append((time_s, self._placed(Box(*(self.box + change)), centre), 0.0))
        if self.label == "person":
            self._has_moved |= self._correlation(observation.picture) < self._settings.moved_below
        else:
            travel = np.linalg.norm(observation.centre - self._origin) / observation.size
            self._has_moved |= bool(travel > self._settings.min_travel)
        self._note(observation)

    def has_left(self, time_s: float) -> bool:
        """Say whether its trajectory was lost before then, on its way out of the picture."""
        if len(self.forward) < 3:
            return False
        (first_s, first), *_, (last_s, last) = self.forward.items()
        leaving_s = self._settings.leaving_s
        across, down = last + (last - first) / (last_s - first_s) * leaving_s
        is_inside = 0 < across < self._aspect and 0 < down < 1
        return last_s < time_s - leaving_s / 2 and not is_inside

    def end(self, after_s: float) -> None:
        """Add where template matching took it after its last detection, and after `after_s`."""
        after_s = max(self.seen_s, after_s)
        self._rows += [row for row in self._travel(self.forward) if row[0] > after_s]

    def is_unchanged(self, picture: Picture) -> bool:
        """Say whether its box still shows what it did when it was last observed."""
        return self._correlation(picture) > self._settings.unchanged_above

    def rest_until(self, time_s: float) -> None:
        """Extend the path to this time without moving."""
        if time_s > self.seen_s:
            self.seen_s = time_s
            self.kalman.stop()
            self._add_row(0.0)

    def take_update(self) -> TrackUpdate | None:
        """Give the path gained since the last call, once the track is confirmed."""
        if not self.is_confirmed or not self._rows:
            return None
        path, self._rows = np.array(self._rows, PATH), []
        return TrackUpdate(self, self.label, path, list(self._crops))

    def _note(self, observation: Observation) -> None:
        self.is_present, self.forward = True, {}
        self.was_confident = observation.detection.score >= self._settings.confident_score
        self.confident_hits += self.was_confident
        self.box, self.seen_s = observation.detection.box, observation.time_s
        self._template = _template(observation.picture, self.box)
        self._add_row(observation.detection.score)
        quality = _crop_quality(observation, self._settings.edge)
        if len(self._crops) == MAX_CROPS:
            times_s = [crop.time_s for crop in self._crops] + [self.seen_s]
            qualities = [crop.quality for crop in self._crops] + [quality]
            if (worst := _crop_to_drop(times_s, qualities)) == MAX_CROPS:
                return
            del self._crops[worst]
        self._crops_made += 1
        self._crops.append(_make_crop(observation, self._crops_made, quality))

    def _add_row(self, score: float) -> None:
        self._rows.append((self.seen_s, self.box, score))
        if not self.is_confirmed:  # It may wait for hours. Its track starts as it begins to move.
            since_s = self.seen_s - self._settings.lead_in_s
            self._rows = [row for row in self._rows if row[0] > since_s]
            self._crops = [crop for crop in self._crops if crop.time_s >= self._rows[0][0]]

    def _travel(self, trajectory: Trajectory, share: float = 0.5) -> list[tuple[float, Box, float]]:
        """Its rows, if it goes this share of `min_travel`: what stays put may be background."""
        least = share * self._settings.min_travel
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
    pixels = picture.grey_crop(box, TEMPLATE_SIDE, TEMPLATE_SIDE).ravel().astype(np.float32)
    pixels -= pixels.mean()
    return pixels / max(float(np.linalg.norm(pixels)), 1e-3)


def _crop_quality(observation: Observation, edge: float) -> float:
    """Best is a confident, large and whole figure with nobody in the way."""
    box = observation.detection.box
    is_cut = min(box.left, box.top, 1 - box.right, 1 - box.bottom) < edge
    pixels = min(observation.size * observation.picture.shorter_side_pixels, MAX_CROP_SIDE)
    is_occluded = not observation.is_unoccluded
    return float(observation.detection.score * pixels**0.5 * 0.5**is_cut * 0.3**is_occluded)


def _make_crop(observation: Observation, serial: int, quality: float) -> Crop:
    box, picture = observation.detection.box, observation.picture
    scale = min(
        picture.shorter_side_pixels / min(picture.aspect, 1), MAX_CROP_SIDE / observation.size
    )
    width, height = (max(4, round(s * scale)) for s in (box.width * picture.aspect, box.height))
    jpeg = to_jpeg(picture.crop(box, width, height))
    return Crop(serial, observation.time_s, quality, jpeg)


def _crop_to_drop(times_s: list[float], qualities: list[float]) -> int:
    """The worst crop, counting against each how close it is to another: variety matters too."""
    apart_s = np.abs(np.subtract.outer(times_s, times_s)) + np.diag([np.inf] * len(times_s))
    return int(np.argmin(np.array(qualities) * (apart_s.min(axis=1).clip(max=10) + 0.1) ** 0.25))
