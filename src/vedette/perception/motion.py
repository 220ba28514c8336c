"""Measure how a region moves, by optical flow. The clip encoder mostly sees its appearance."""

from collections.abc import Container, Sequence
from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from vedette.core.boxes import Box
from vedette.video.picture import Picture

FLOW_SIDE = 96
MIN_SPEED, NOISE_SPEED = 0.05, 0.02


class Motion(NamedTuple):
    """A region's motion. Speeds are in its sides a second, so they do not depend on distance."""

    speed: float = 0.0  # Of the fastest twentieth of the region.
    downward: float = 0.0  # Its highest downward speed that lasts a third of a second.
    erratic: float = 0.0  # From 0 for steady travel to 1 for motion that goes nowhere.


class Flow(NamedTuple):
    """A region's motion, with two cues that are not a number if it has too few pictures."""

    motion: Motion = Motion()
    ragged: float = np.nan  # How unlike each other neighbouring pixels move, for their speed.
    slowing: float = np.nan  # Its speed in the first half over that in the second.


def motion_evidence(values: NDArray[np.float32]) -> NDArray[np.float32]:
    """Put any of a motion's figures on a log scale, with 0 for neither calm nor violent."""
    return np.log((values + np.float32(0.02)) / np.float32(0.3))


def measure_motion(
    pictures: Sequence[Picture], box: Box, after_jumps: Container[Picture] = ()
) -> Flow:
    """Summarise the optical flow inside a box, leaving out the steps into `after_jumps`."""
    distinct = list(dict.fromkeys(pictures))
    crops = [picture.grey_crop(box, FLOW_SIDE, FLOW_SIDE) for picture in distinct]
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    solver.setFinestScale(1)
    steps = [
        solver.calc(before, after, None)[::2, ::2].reshape(-1, 2)  # type: ignore[call-overload]
        / (FLOW_SIDE * max(second.time_s - first.time_s, 0.01))
        for (first, before), (second, after) in pairwise(zip(distinct, crops, strict=True))
        if second not in after_jumps
    ]
    if not steps:
        return Flow()
    flow = np.stack(steps).transpose(2, 0, 1).copy()  # (x or y, step, pixel)
    flow -= np.median(flow[:, :, ::5], axis=2, keepdims=True)  # The camera's own shake.
    speed = np.hypot(*flow)
    downward = np.convolve(np.percentile(flow[1], 95, axis=1), np.ones(3) / 3, "same").max()
    is_moving = speed > MIN_SPEED
    travelled = (speed * is_moving).sum()
    displaced = np.hypot(*(flow * is_moving).sum(axis=1)).sum()
    motion = Motion(
        speed=float(np.percentile(speed, 95)),
        downward=max(float(downward), 0.0),
        erratic=max(float(1 - displaced / travelled), 0.0) if travelled else 0.0,
    )
    if len(steps) < 2:
        return Flow(motion)
    field = flow.reshape(2, len(steps), FLOW_SIDE // 2, -1)
    shear = sum(np.hypot(*np.diff(field, axis=axis)).sum() for axis in (2, 3))
    fastest = np.percentile(speed, 98, axis=1) + NOISE_SPEED
    early, late = np.split(fastest, [len(fastest) // 2])
    return Flow(motion, float(shear / (speed.sum() + 1e-6)), float(early.mean() / late.mean()))
