"""TV-L1 optical flow (Zach, Pock and Bischof, 2007; settings after Sánchez et al., 2013)."""

import cv2
import numpy as np
from numpy.typing import NDArray

DATA_WEIGHT, COUPLING, STEP = 0.15, 0.3, 0.25
WARPS, ITERATIONS = 3, 10
SMALLEST_SIDE = 12
# Pairs are solved a few at a time, so that their arrays stay in the processor's cache.
PIXELS_AT_ONCE = 30_000

Images = NDArray[np.float32]  # (pairs, height, width)


def tvl1(before: NDArray[np.uint8], after: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Grey (pairs, height, width) to (pairs, 2, height, width), in pixels along x and y."""
    count = max(1, PIXELS_AT_ONCE // before[0].size)
    parts = [
        _solve(before[n : n + count].astype(np.float32), after[n : n + count].astype(np.float32))
        for n in range(0, len(before), count)
    ]
    return np.concatenate(parts, axis=1).swapaxes(0, 1)


def _resized(images: Images, height: int, width: int, how: int) -> Images:
    return np.stack([cv2.resize(image, (width, height), interpolation=how) for image in images])


def _solve(before: Images, after: Images) -> NDArray[np.float32]:
    """Coarse to fine. The result is (2, pairs, height, width)."""
    _, height, width = before.shape
    flow = np.zeros((2, *before.shape), np.float32)
    if min(height, width) >= 2 * SMALLEST_SIDE:
        halves = (
            _resized(each, height // 2, width // 2, cv2.INTER_AREA) for each in (before, after)
        )
        flow = 2 * np.stack([_resized(u, height, width, cv2.INTER_LINEAR) for u in _solve(*halves)])
    places = np.indices((height, width), np.float32)[::-1, None]
    with_slopes = np.stack([after, *np.gradient(after, axis=(2, 1))], axis=-1)
    along_x, along_y = np.zeros_like(flow), np.zeros_like(flow)  # The dual variables.
    for _ in range(WARPS):
        moved = [
            cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            for image, x, y in zip(with_slopes, *(places + flow), strict=True)
        ]
        warped = np.ascontiguousarray(np.moveaxis(np.stack(moved), -1, 0))
        slopes = warped[1:]
        inverse = -1 / ((slopes**2).sum(axis=0) + np.float32(1e-6))
        constant = warped[0] - before - (slopes * flow).sum(axis=0)
        for _ in range(ITERATIONS):
            residual = constant + slopes[0] * flow[0] + slopes[1] * flow[1]
            flow += (residual * inverse).clip(
                -DATA_WEIGHT * COUPLING, DATA_WEIGHT * COUPLING
            ) * slopes
            _smooth(flow, along_x, along_y)
        flow = np.array([[cv2.medianBlur(u, 5) for u in axis] for axis in flow])
    return flow


def _smooth(flow: Images, along_x: Images, along_y: Images) -> None:
    """One step of Chambolle's total-variation denoising, in place."""
    width, (u, p, q) = flow.shape[-1], (each.ravel() for each in (flow, along_x, along_y))
    divergence = p + q
    divergence[1:] -= p[:-1]
    divergence[width:] -= q[:-width]
    u += np.float32(COUPLING) * divergence
    across, down = np.empty_like(flow), np.empty_like(flow)
    np.subtract(u[1:], u[:-1], out=across.ravel()[:-1])
    np.subtract(u[width:], u[:-width], out=down.ravel()[:-width])
    across[..., -1], down[..., -1, :] = 0, 0
    rate = np.float32(STEP / COUPLING)
    shrink = 1 / (1 + rate * np.sqrt(across * across + down * down))
    for dual, slope in ((along_x, across), (along_y, down)):
        dual += rate * slope
        dual *= shrink
