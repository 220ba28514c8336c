"""Optical flow of a clip, with or without the camera's own motion."""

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


def dis(before: Grey, after: Grey) -> Flow:
    """Dense inverse search (Kroeger et al., 2016)."""
    solver = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    solver.setFinestScale(int(np.log2(max(min(before.shape[1:]) / 48, 1))))
    pairs = [solver.calc(a, b, None) for a, b in zip(before, after, strict=True)]  # type: ignore[call-overload]
    return np.stack(pairs).transpose(0, 3, 1, 2)


SOLVERS: dict[str, Callable[[Grey, Grey], Flow]] = {"tvl1": tvl1, "fast": dis}


def clip_flow(frames: NDArray[np.uint8], solver: str = "tvl1", warped: bool = False) -> Flow:
    """From each RGB frame to the next. A lone frame has one field, of zeros."""
    grey = np.stack([cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) for frame in frames])
    before, after = (grey[:-1], grey[1:]) if len(grey) > 1 else (grey, grey)
    flow = SOLVERS[solver](before, after)
    if warped:
        steadied = np.stack([_steady(*pair) for pair in zip(before, after, flow, strict=True)])
        flow = SOLVERS[solver](before, steadied)
    return flow


def quantise(flow: Flow) -> NDArray[np.uint8]:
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
