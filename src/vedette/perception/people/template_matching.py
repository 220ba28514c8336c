"""Follow someone between two detector passes by template matching, which costs far less."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import Box
from vedette.video.picture import Picture, Pixels, resize

FRAME_PIXELS = 480 * 270

# Times, and the centre in picture heights at each.
Trajectory = dict[float, NDArray[np.float64]]


@dataclass(frozen=True)
class TemplateSettings:
    """How a box is followed from frame to frame. Lengths are in units of its longer side."""

    # The template is this share of the box. It leaves out the sides, which are background, and
    # the legs, which swing.
    body_width: float = 0.8
    body_height: float = 0.6
    side_pixels: int = 20  # A larger template is shrunk to this.
    search_radius: float = 0.35  # Around the predicted place.
    distance_cost: float = 8.0  # For the square of a match's distance from that place.
    # What a match may differ by, as a share of the template's own variance plus that of noise.
    max_difference: float = 0.9
    noise_variance: float = 60.0
    max_hidden_s: float = 1.2  # After this long without a match, the box is lost.
    speed_memory: float = 0.6  # The weight of the speed so far against the latest step's.


@dataclass(frozen=True)
class GreyFrame:
    """A small grey copy of a picture, so that many can wait."""

    time_s: float
    pixels: Pixels

    @classmethod
    def of(cls, picture: Picture, time_s: float) -> Self:
        """Copy a picture, and give the copy this time."""
        return cls(time_s, picture.grey_copy(FRAME_PIXELS))


def track_template(box: Box, frames: Sequence[GreyFrame], settings: TemplateSettings) -> Trajectory:
    """Find where the box in the first frame is in the others, which may run back in time.

    A frame in which it cannot be seen has no entry.
    """
    height, width = frames[0].pixels.shape
    sides = np.array([box.width * width, box.height * height])
    size, body = sides.max(), sides * (settings.body_width, settings.body_height)
    scale = min(1.0, settings.side_pixels / max(body.max(), 1))
    place = np.array([(box.left + box.right) / 2 * width, box.top * height + body[1] / 2])
    to_centre = np.array([0, (sides[1] - body[1]) / 2])
    shape = np.maximum(np.round(body * scale), 2)
    template = _cut(frames[0].pixels, place, shape, scale)
    spread = (template.var() + settings.noise_variance) * template.size
    reach = int(np.ceil(settings.search_radius * size * scale))
    shifts = np.mgrid[-reach : reach + 1, -reach : reach + 1].T / scale
    straying = settings.distance_cost * ((shifts / size) ** 2).sum(axis=-1)

    seen_s, speed = frames[0].time_s, np.zeros(2)
    trajectory = {seen_s: (place + to_centre) / height}
    for frame in frames[1:]:
        passed_s = frame.time_s - seen_s
        if not 0 < abs(passed_s) <= settings.max_hidden_s:
            break
        expected = place + speed * passed_s
        area = _cut(frame.pixels, expected, shape + 2 * reach, scale)
        differences = cv2.matchTemplate(area, template, cv2.TM_SQDIFF) / spread
        best = np.unravel_index((differences + straying).argmin(), straying.shape)
        found = expected + shifts[best]
        if (
            differences[best] < settings.max_difference
            and (found > 0).all()
            and all(found < (width, height))
        ):
            memory = settings.speed_memory if len(trajectory) > 1 else 0
            speed = memory * speed + (1 - memory) * (found - place) / passed_s
            place, seen_s = found, frame.time_s
            trajectory[seen_s] = (place + to_centre) / height
    return trajectory


def bridge(forward: Trajectory, backward: Trajectory, max_drift: float) -> Trajectory:
    """Give the centres between two detections, from the trajectories that join them.

    `forward` starts at the earlier one and `backward` at the later one. A trajectory counts if it
    ends within `max_drift` picture heights of the other's start.
    """
    ways = []
    for own, other in ((forward, backward), (backward, forward)) if forward and backward else ():
        from_s, to_s = next(iter(own)), next(iter(other))
        if to_s in own and np.hypot(*(drift := other[to_s] - own[to_s])) < max_drift:
            between = [time_s for time_s in own if (time_s - from_s) * (to_s - time_s) > 0]
            ways.append({t: own[t] + drift * (t - from_s) / (to_s - from_s) for t in between})
    times_s = sorted({time_s for way in ways for time_s in way})
    return {t: np.mean([way[t] for way in ways if t in way], axis=0) for t in times_s}


def _cut(
    pixels: Pixels, centre: NDArray[np.float64], shape: NDArray[np.float64], scale: float
) -> Pixels:
    across, down = np.round(shape / scale).astype(int).tolist()
    patch = cv2.getRectSubPix(pixels, (across, down), (centre - 0.5).tolist())
    return resize(np.asarray(patch, np.uint8), *shape.astype(int).tolist())
