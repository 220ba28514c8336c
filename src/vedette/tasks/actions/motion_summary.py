"""A clip's flow as a few dozen numbers, whatever the size, place and facing of who moves."""

import numpy as np
from numpy.typing import NDArray

NOISE_SHARE = 0.3
PERCENTILES = (0, 25, 50, 75, 100)
FREQUENCIES = 4


def summarise_motion(flow: NDArray[np.float32], fps: float) -> NDArray[np.float32]:
    """`flow` is (pairs, 2, height, width)."""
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
