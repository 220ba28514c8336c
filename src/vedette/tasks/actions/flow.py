"""Optical flow of a clip, with or without the camera's own motion, and a summary of it."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from vedette.tasks.actions.tvl1 import tvl1

BOUND = 20.0
MIN_MATCHES, MIN_INLIERS = 50, 25

Grey = NDArray[np.uint8]
Flow = NDArray[np.float32]  # (pairs, 2, height, width)

NOISE_SHARE = 0.3
PERCENTILES = (0, 25, 50, 75, 100)
FREQUENCIES = 4


def dis(before: Grey, after: Grey) -> Flow:
    """Dense inverse search (Kroeger et al., 2016)."""
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    solver.setFinestScale(int(np.log2(max(min(before.shape[1:]) / 48, 1))))
    pairs = [solver.calc(a, b, None) for a, b in zip(before, after, strict=True)]  # type: ignore[call-overload]
    return np.stack(pairs).transpose(0, 3, 1, 2)


SOLVERS: dict[str, Callable[[Grey, Grey], Flow]] = {"tvl1": tvl1, "fast": dis}


def clip_flow(frames: NDArray[np.uint8], solver: str = "tvl1", warped: bool = False) -> Flow:
    """(frames, height, width, 3) RGB to the flow from each frame to the next.

    `warped` takes the camera's own motion off. A lone frame has one field, of zeros.
    """
    grey = np.stack([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames])
    before, after = (grey[:-1], grey[1:]) if len(grey) > 1 else (grey, grey)
    flow = SOLVERS[solver](before, after)
    if warped:
        steadied = np.stack([_steady(*pair) for pair in zip(before, after, flow, strict=True)])
        flow = SOLVERS[solver](before, steadied)
    return flow


def quantise(flow: Flow) -> NDArray[np.uint8]:
    """Flow in pixels to bytes, where 0 and 255 stand for -BOUND and BOUND."""
    return np.asarray(np.round(255 * (flow.clip(-BOUND, BOUND) + BOUND) / (2 * BOUND)), np.uint8)


def _steady(before: Grey, after: Grey, flow: Flow) -> Grey:
    """Warp `after` onto `before`, by the homography that most points agree on."""
    corners = cv2.goodFeaturesToTrack(before, 1000, 0.001, 3)
    starts = np.empty((0, 2), np.float32) if corners is None else corners.reshape(-1, 2)
    columns, rows = starts.T.astype(int)
    pairs: list[Any] = [*zip(starts, starts + flow[:, rows, columns].T, strict=True)]
    # The paper's SURF is patented, and left out of OpenCV's wheels; SIFT does the same job.
    sift = cv2.SIFT.create()
    (points_a, found_a), (points_b, found_b) = (
        sift.detectAndCompute(g, None) for g in (before, after)
    )
    if len(points_a) and len(points_b):
        matches = cv2.BFMatcher(crossCheck=True).match(found_a, found_b)
        pairs += [(points_a[m.queryIdx].pt, points_b[m.trainIdx].pt) for m in matches]
    if len(pairs) <= MIN_MATCHES:
        return after
    matched = np.array(pairs, np.float32)
    homography, inliers = cv2.findHomography(matched[:, 1], matched[:, 0], cv2.RANSAC, 1.0)
    if homography is None or inliers.sum() <= MIN_INLIERS:
        return after
    size = after.shape[::-1]
    return np.asarray(cv2.warpPerspective(after, homography, size, borderMode=cv2.BORDER_REPLICATE))


def summarise_motion(flow: NDArray[np.float32], fps: float) -> NDArray[np.float32]:
    """(pairs, 2, height, width) flow to a few dozen numbers that describe the motion.

    They are meant not to depend on the size, place and facing of who moves.
    """
    pairs, _, height, width = flow.shape
    camera = np.median(flow, axis=(2, 3), keepdims=True)
    across, down = ((flow - camera) * fps / height).reshape(pairs, 2, -1).swapaxes(0, 1)
    speed = np.hypot(across, down)
    # Each pixel counts by how far it rises above the clip's noise.
    weight = (speed - NOISE_SHARE * np.percentile(speed, 99)).clip(min=0) + 1e-6
    rows, columns = np.indices((height, width)).reshape(2, 1, -1) / height

    def mean(values: NDArray[np.floating]) -> NDArray[np.float64]:
        return np.asarray((values * weight).sum(axis=1) / weight.sum(axis=1), float)

    x, y = columns - mean(columns)[:, None], rows - mean(rows)[:, None]
    wide, tall = np.sqrt(mean(x**2)) + 0.01, np.sqrt(mean(y**2)) + 0.01
    share = weight.sum(axis=1) / weight.sum()  # Of the clip's motion, in each step.
    typical = share @ mean(speed) + 1e-6
    facing = 1 if share @ mean(across) >= 0 else -1
    x, across, down = facing * x / wide[:, None], facing * across / typical, down / typical
    y = y / tall[:, None]
    steps = np.stack(
        [mean(each) for each in (across, down, abs(across), abs(down))]
        + [mean(a * b) for a in (across, down) for b in (x, y)]
    )
    average = steps @ share
    spread = np.sqrt((steps - average[:, None]) ** 2 @ share)
    jerk = np.abs(np.diff(steps[:2], axis=1, prepend=steps[:2, :1])) @ share
    spectrum = np.abs(np.fft.rfft(steps[:2] * share, max(pairs, 4 * FREQUENCIES)))
    bands = [band.mean(axis=1) for band in np.array_split(spectrum, FREQUENCIES, axis=1)]
    sizes = [typical, typical / (share @ tall), share @ wide, share @ tall, share.max() * pairs]
    paces = np.percentile(mean(speed), PERCENTILES) / typical
    summary = [average, spread, jerk, *bands, np.log(sizes), paces]
    return np.concatenate(summary).astype(np.float32)
