"""The trained `context`, `mil` and `svm` networks in NumPy, as an archive runs them.

They give what the PyTorch networks give. Here a new model needs no conversion, and idle steps,
which are most of a camera's time, cost nothing.
"""

from collections.abc import Callable, Mapping

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from vedette.tasks.few_shot import sigmoid

STRETCH, NEIGHBOURS = 31, 2
REACH = STRETCH + NEIGHBOURS + 1  # Steps each way that can change a score.
MEMBERS, WIDTH = 4, 96
SCENE_SHARE = 0.5
BASE_RATE = 0.1  # In an anomalous stretch, even a step that looks plain may be part of the event.
TAPS, HIDDEN = 2 * NEIGHBOURS + 1, MEMBERS * WIDTH

Floats = NDArray[np.float32]
Seconds = NDArray[np.intp]
Weights = Mapping[str, Floats]
# From the active steps and their rising seconds to a score for each, and then any class's share.
Head = Callable[[Floats, Seconds], Floats]

# Winograd's convolution: a tile of 4 steps takes 8 matrix products, and not 20.
TILE = 4
POINTS = TILE + TAPS - 1


def _powers(count: int) -> NDArray[np.float64]:
    """Evaluates a polynomial with that many terms at each point. The last is infinity."""
    finite = np.vander([0, 1, -1, 2, -2, 0.5, -0.5], count, increasing=True)
    return np.vstack([finite, np.eye(count)[-1]])


TO_POINTS = np.linalg.inv(_powers(POINTS)).T.astype(np.float32)
FROM_POINTS = _powers(TILE).T.astype(np.float32)


def svm_head(weights: Weights) -> Head:
    """An `svm` model's weights as a function from (steps, features) to (steps, 1) scores."""
    return lambda steps, _: sigmoid(_linear(steps, weights, "margin"))


def mil_head(weights: Weights, release: bool) -> Head:
    """A `mil` model's weights as a function from (steps, features) to (steps, 1) scores."""

    def head(steps: Floats, _: Seconds) -> Floats:
        if release:
            steps = steps / np.linalg.norm(steps, axis=1, keepdims=True)
        hidden = _linear(steps, weights, "linears.0")
        _rectify(hidden)
        return sigmoid(_linear(_linear(hidden, weights, "linears.1"), weights, "linears.2"))

    return head


class ContextSteps:
    """A `context` model as a `Head`: (steps, features) to (steps, 1 + classes)."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._embed = (weights["embed.weight"] / weights["spread"]).T.copy()
        self._embed_bias = weights["embed.bias"] - weights["mean"] @ self._embed
        taps = weights["neighbours.weight"].reshape(MEMBERS, WIDTH, WIDTH, TAPS)
        self._taps = np.einsum("pt,moit->mpio", _powers(TAPS), taps).astype(np.float32, order="C")
        # The columns give the step's logit, the stretch's, and then those of the classes.
        classes = weights["class_logits.weight"][..., 0]
        logits = np.zeros((HIDDEN + 2 * WIDTH, 2 + len(classes)), np.float32)
        logits[:HIDDEN, 0] = weights["step_logit.weight"].ravel() / MEMBERS
        logits[HIDDEN:, 1], logits[:, 2:] = weights["stretch_logit.weight"].ravel(), classes.T
        self._of_local, self._of_peak, self._of_mean = np.split(logits, [HIDDEN, HIDDEN + WIDTH])
        self._bias = np.r_[
            weights["step_logit.bias"].mean(keepdims=True),
            weights["stretch_logit.bias"],
            weights["class_logits.bias"],
        ]

    def __call__(self, steps: Floats, seconds: Seconds) -> Floats:
        embedded = _signed_root(steps) @ self._embed
        embedded += self._embed_bias
        _rectify(embedded)
        scene = embedded[:, HIDDEN:]
        logits = self._local_logits(embedded, seconds) + self._bias
        logits += _peak_around(scene, seconds) @ self._of_peak
        logits += _mean_around(scene @ self._of_mean, seconds, STRETCH)

        prior = (steps @ self._weights["prior"].T).max(axis=1, keepdims=True)
        step = logits[:, :1] + prior * self._weights["prior_gain"]
        step = (step + 3 * _mean_around(step, seconds, 1)) / 4
        step -= SCENE_SHARE * _mean_around(step, seconds, STRETCH).clip(min=0)
        score = sigmoid(logits[:, 1:2]) * (BASE_RATE + (1 - BASE_RATE) * sigmoid(step))
        raised = score * (1 - self._weights["alert_level"])
        score = raised / (raised + (1 - score) * self._weights["alert_level"])
        shares = np.exp(logits[:, 2:] - logits[:, 2:].max(axis=1, keepdims=True))
        return np.hstack([score, shares / shares.sum(axis=1, keepdims=True)])

    def _local_logits(self, embedded: Floats, seconds: Seconds) -> Floats:
        rows = _rows_with_gaps(seconds, NEIGHBOURS)
        length = (rows[-1] // TILE + 1) * TILE
        hidden = np.zeros((length + 2 * NEIGHBOURS, WIDTH), np.float32)
        tiles = sliding_window_view(hidden, POINTS, axis=0)[::TILE].swapaxes(1, 2)
        products = np.empty(tiles.shape, np.float32)
        logits = np.zeros((length, len(self._bias)), np.float32)
        for member, taps in enumerate(self._taps):
            own = slice(member * WIDTH, (member + 1) * WIDTH)
            hidden[rows + NEIGHBOURS] = embedded[:, own]
            np.matmul((TO_POINTS @ tiles).swapaxes(0, 1), taps, out=products.swapaxes(0, 1))
            local = (FROM_POINTS @ products).reshape(length, WIDTH)
            local += self._weights["neighbours.bias"][own]
            _rectify(local)
            local += hidden[NEIGHBOURS:-NEIGHBOURS]
            logits += local @ self._of_local[own]
        return logits[rows]


def _linear(rows: Floats, weights: Weights, name: str) -> Floats:
    return rows @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]


def _rectify(rows: Floats) -> None:
    np.maximum(rows, np.zeros_like(rows[0]), out=rows)  # A lone 0 takes over twice as long.


def _signed_root(features: Floats) -> Floats:
    roots = np.abs(features)
    roots += 1e-12
    return np.divide(features, np.sqrt(roots, out=roots), out=roots)


def _rows_with_gaps(seconds: Seconds, reach: int) -> Seconds:
    """A row for each step, with no more idle rows between two than can be seen across."""
    return np.cumsum(np.diff(seconds, prepend=seconds[0]).clip(max=reach + 1))


def _peak_around(values: Floats, seconds: Seconds) -> Floats:
    rows = _rows_with_gaps(seconds, STRETCH)
    spread_out = np.zeros((rows[-1] + 1, values.shape[1]), np.float32)
    spread_out[rows] = values
    peaks = cv2.dilate(spread_out, np.ones((2 * STRETCH + 1, 1), np.uint8))
    return np.asarray(peaks[rows], np.float32)


def _mean_around(values: Floats, seconds: Seconds, reach: int) -> Floats:
    firsts, lasts = np.searchsorted(seconds, [seconds - reach, seconds + reach + 1])
    sums = np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0, dtype=float)])
    return np.asarray((sums[lasts] - sums[firsts]) / (lasts - firsts)[:, None], np.float32)
