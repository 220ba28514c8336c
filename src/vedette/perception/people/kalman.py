"""Where someone is likely to be, and how well a detection fits them."""

from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import Box
from vedette.perception.people.detector import Detection
from vedette.perception.people.template_matching import Trajectory
from vedette.video.picture import Picture

# Lengths are in units of the box's longer side, which a fall hardly changes. Times are seconds.
PLACE_NOISE = 0.09
FIRST_SPEED = {"person": 0.8, "vehicle": 2.0}
ACCELERATION = 0.25
EARLIER_S, MIN_SPEED_S, TRAIL_SPEED_NOISE = 1.0, 0.4, 0.3
EARLIER_SHARE = 0.72  # Of the time between two looks. A trajectory further back may be another's.
SIZE_NOISE, SIZE_DRIFT = 0.12, 0.06
COLOUR_NOISE = 7.0
COLOUR_MEMORY = 0.7
STRIPES = 6

Vector = NDArray[np.float64]


@dataclass(frozen=True)
class Observation:
    """A detection in its picture. `is_unoccluded` says that no other one covers part of it.

    `backward` is where its pixels came from.
    """

    detection: Detection
    time_s: float
    picture: Picture
    is_unoccluded: bool
    backward: Trajectory = field(default_factory=dict)

    @cached_property
    def centre(self) -> Vector:
        """In picture heights."""
        left, top, right, bottom = self.detection.box
        return np.array([(left + right) / 2 * self.picture.aspect, (top + bottom) / 2])

    @cached_property
    def size(self) -> float:
        return max(self.detection.box.width * self.picture.aspect, self.detection.box.height)

    def earlier(self, most_s: float) -> tuple[float, Vector]:
        """How far its trajectory reaches back, up to `most_s`, and its centre then."""
        places = [(self.time_s - time_s, centre) for time_s, centre in self.backward.items()]
        return [(0.0, self.centre), *(each for each in places if 0 < each[0] <= most_s)][-1]

    @cached_property
    def colours(self) -> Vector:
        """The mean colour of each stripe, down the middle of the box."""
        box = self.detection.box
        middle = Box(box.left + box.width / 4, box.top, box.right - box.width / 4, box.bottom)
        stripes = self.picture.crop(middle, 4, 4 * STRIPES)
        lab = cv2.cvtColor(stripes, cv2.COLOR_RGB2Lab).reshape(STRIPES, -1, 3)
        return np.asarray(lab.mean(axis=1) * [0.4, 1, 1])


class KalmanFilter:
    """A Kalman filter of place and speed, with a running mean of size and colours."""

    def __init__(self, first: Observation) -> None:
        self._state = np.stack([first.centre, np.zeros(2)])
        self._covariance = np.diag([PLACE_NOISE, FIRST_SPEED[first.detection.label]]) ** 2
        self._size, self._colours = first.size, first.colours
        before_s, centre = first.earlier(EARLIER_S)
        if before_s > MIN_SPEED_S:
            self._state[1] = (first.centre - centre) / before_s
            self._covariance[1, 1] = TRAIL_SPEED_NOISE**2

    def cost(self, observation: Observation, after_s: float) -> float:
        """Minus the log of the likelihood, but for a constant."""
        # Two people who end up side by side came from different places.
        before_s, came_from = observation.earlier(min(EARLIER_S, EARLIER_SHARE * after_s))
        growth = np.log(observation.size / self._size) / (SIZE_NOISE + SIZE_DRIFT * after_s)
        colour = np.sqrt(np.mean((observation.colours - self._colours) ** 2) * 3) / COLOUR_NOISE
        # Heavy tails: people do turn, bend down and step into shadow.
        return float(
            self._position_cost(observation.centre, after_s) / 2
            + self._position_cost(came_from, after_s - before_s) / 2
            + 2 * np.log1p(growth**2 / 3)
            + (3 if observation.is_unoccluded else 1.5) * np.log1p(colour**2)
        )

    def update(self, observation: Observation, after_s: float) -> None:
        state, covariance = self._predict(after_s)
        noise = PLACE_NOISE if observation.is_unoccluded else 2 * PLACE_NOISE
        gain = covariance[0] / (covariance[0, 0] + noise**2)
        self._state = state + np.outer(gain, observation.centre - state[0])
        self._covariance = covariance - np.outer(gain, covariance[0])
        self._size += (observation.size - self._size) / 2
        if observation.is_unoccluded:
            self._colours = (
                COLOUR_MEMORY * self._colours + (1 - COLOUR_MEMORY) * observation.colours
            )

    def stop(self) -> None:
        self._state[1] = 0

    def _position_cost(self, centre: Vector, after_s: float) -> float:
        state, covariance = self._predict(after_s)
        variance = covariance[0, 0] + PLACE_NOISE**2
        distance = np.hypot(*(centre - state[0])) / self._size
        return float(np.log(variance / PLACE_NOISE**2) + 4 * np.log1p(distance**2 / variance / 6))

    def _predict(self, after_s: float) -> tuple[Vector, Vector]:
        step = np.array([[1, after_s], [0, 1]])
        noise = np.array([[after_s**3 / 3, after_s**2 / 2], [after_s**2 / 2, after_s]])
        return step @ self._state, step @ self._covariance @ step.T + ACCELERATION**2 * noise
