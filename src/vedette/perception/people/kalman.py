"""Predict where a track is, and say how well a detection fits it."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import Box
from vedette.perception.people.detector import Detection
from vedette.perception.people.template_matching import Trajectory
from vedette.video.picture import Picture

STRIPES = 6

Vector = NDArray[np.float64]


@dataclass(frozen=True)
class KalmanSettings:
    """The tracker's model of motion and appearance. Each noise is a standard deviation.

    Lengths are in units of the box's longer side, which a fall hardly changes. Times are seconds.
    """

    position_noise: float = 0.09
    acceleration_noise: float = 0.25
    # How little is known of a new track's speed.
    person_speed_noise: float = 0.8
    vehicle_speed_noise: float = 2.0
    # A backward trajectory longer than `min_backward_s` gives that speed, with this noise.
    trajectory_speed_noise: float = 0.3
    min_backward_s: float = 0.4
    max_backward_s: float = 1.0
    # Of the time between two passes. A trajectory further back may be another's.
    max_backward_share: float = 0.72
    size_noise: float = 0.12  # Of the logarithm of the size,
    size_drift: float = 0.06  # and what each unseen second adds to it.
    colour_noise: float = 7.0  # In Lab levels.
    colour_memory: float = 0.7  # The weight of the colours so far against the latest.


@dataclass(frozen=True)
class Observation:
    """A detection in its picture. `is_unoccluded` says that no other one covers part of it.

    `backward` is its trajectory back in time, by template matching.
    """

    detection: Detection
    time_s: float
    picture: Picture
    is_unoccluded: bool
    backward: Trajectory = field(default_factory=dict)

    @cached_property
    def centre(self) -> Vector:
        """The box's centre as (x, y), in picture heights."""
        left, top, right, bottom = self.detection.box
        return np.array([(left + right) / 2 * self.picture.aspect, (top + bottom) / 2])

    @cached_property
    def size(self) -> float:
        """The box's longer side, in picture heights."""
        return max(self.detection.box.width * self.picture.aspect, self.detection.box.height)

    def earlier(self, most_s: float) -> tuple[float, Vector]:
        """Give how far its trajectory reaches back, up to `most_s`, and its centre then."""
        places = [(self.time_s - time_s, centre) for time_s, centre in self.backward.items()]
        return [(0.0, self.centre), *(each for each in places if 0 < each[0] <= most_s)][-1]

    @cached_property
    def colours(self) -> Vector:
        """The mean Lab colour of each stripe down the middle of the box, of shape (STRIPES, 3)."""
        box = self.detection.box
        middle = Box(box.left + box.width / 4, box.top, box.right - box.width / 4, box.bottom)
        stripes = self.picture.crop(middle, 4, 4 * STRIPES)
        lab = cv2.cvtColor(stripes, cv2.COLOR_RGB2Lab).reshape(STRIPES, -1, 3)
        return np.asarray(lab.mean(axis=1) * [0.4, 1, 1])


class KalmanFilter:
    """A Kalman filter of place and speed, with a running mean of size and colours."""

    def __init__(self, first: Observation, settings: KalmanSettings) -> None:
        self._settings = settings
        is_person = first.detection.label == "person"
        speed_noise = settings.person_speed_noise if is_person else settings.vehicle_speed_noise
        self._state = np.stack([first.centre, np.zeros(2)])
        self._covariance = np.diag([settings.position_noise, speed_noise]) ** 2
        self._size, self._colours = first.size, first.colours
        before_s, centre = first.earlier(settings.max_backward_s)
        if before_s > settings.min_backward_s:
            self._state[1] = (first.centre - centre) / before_s
            self._covariance[1, 1] = settings.trajectory_speed_noise**2

    def cost(self, observation: Observation, after_s: float) -> float:
        """Give the negative log likelihood, less a constant, `after_s` after the last update."""
        settings = self._settings
        # Two people who end up side by side came from different places.
        most_s = min(settings.max_backward_s, settings.max_backward_share * after_s)
        before_s, came_from = observation.earlier(most_s)
        size_noise = settings.size_noise + settings.size_drift * after_s
        growth = np.log(observation.size / self._size) / size_noise
        difference = observation.colours - self._colours
        colour = np.sqrt(np.mean(difference**2) * 3) / settings.colour_noise
        # Heavy tails: people do turn, bend down and step into shadow.
        return float(
            self._position_cost(observation.centre, after_s) / 2
            + self._position_cost(came_from, after_s - before_s) / 2
            + 2 * np.log1p(growth**2 / 3)
            + (3 if observation.is_unoccluded else 1.5) * np.log1p(colour**2)
        )

    def update(self, observation: Observation, after_s: float) -> None:
        """Take in an observation made `after_s` after the last one."""
        state, covariance = self._predict(after_s)
        noise = self._settings.position_noise * (1 if observation.is_unoccluded else 2)
        gain = covariance[0] / (covariance[0, 0] + noise**2)
        self._state = state + np.outer(gain, observation.centre - state[0])
        self._covariance = covariance - np.outer(gain, covariance[0])
        self._size += (observation.size - self._size) / 2
        if observation.is_unoccluded:
            memory = self._settings.colour_memory
            self._colours = memory * self._colours + (1 - memory) * observation.colours

    def stop(self) -> None:
        """Set the speed to zero, for a track that is at rest."""
        self._state[1] = 0

    def _position_cost(self, centre: Vector, after_s: float) -> float:
        state, covariance = self._predict(after_s)
        noise = self._settings.position_noise
        variance = covariance[0, 0] + noise**2
        distance = np.hypot(*(centre - state[0])) / self._size
        return float(np.log(variance / noise**2) + 4 * np.log1p(distance**2 / variance / 6))

    def _predict(self, after_s: float) -> tuple[Vector, Vector]:
        step = np.array([[1, after_s], [0, 1]])
        noise = np.array([[after_s**3 / 3, after_s**2 / 2], [after_s**2 / 2, after_s]])
        process_noise = self._settings.acceleration_noise**2 * noise
        return step @ self._state, step @ self._covariance @ step.T + process_noise
