"""Learn from a handful of examples, in a moment and with no gradient steps to tune."""

import numpy as np
from numpy.typing import NDArray

from vedette.core.halves import widened

MOTION = ("speed", "downward", "erratic")
MOTION_WEIGHT = 0.1
SHRINKAGE = 0.5

Array = NDArray[np.float32]


def teaching_features(vectors: NDArray[np.float16], facts: NDArray[np.void]) -> Array:
    motion = np.log(np.stack([facts[name] for name in MOTION], axis=1) + 0.02)
    return np.hstack([widened(vectors), MOTION_WEIGHT * motion], dtype=np.float32)


def logit(scores: Array) -> Array:
    scores = np.clip(scores, 1e-5, 1 - 1e-5)
    return np.asarray(np.log(scores / (1 - scores)))


def sigmoid(logits: Array) -> Array:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)


def fit_examples(examples: list[Array], background: Array) -> tuple[Array, float]:
    """The weights and bias of a logit for a new kind, by linear discriminant analysis.

    Each example holds the moments of one marked span. The logit is zero halfway between what an
    example scores when it is left out and the top of the background.
    """
    centre, scatter = background.mean(axis=0), np.cov(background.T, bias=True)
    ridge = SHRINKAGE * np.trace(scatter) / 30 + 1e-4
    inverse = np.linalg.inv(scatter + ridge * np.eye(len(scatter)))
    means = np.stack([moments.mean(axis=0) for moments in examples]) - centre

    def direction(rows: Array) -> Array:
        weights = inverse @ rows.mean(axis=0)
        return np.asarray(weights / max(float(((background - centre) @ weights).std()), 1e-3))

    weights = direction(means)
    left_out = [
        ((moments - centre) @ direction(np.delete(means, n, axis=0))).max()
        for n, moments in enumerate(examples)
        if len(examples) > 1
    ]
    typical = np.median(left_out) if left_out else (means @ weights).mean() / 2
    level = max((typical + np.percentile((background - centre) @ weights, 90)) / 2, 1.0)
    return weights.astype(np.float32), float(-centre @ weights - level)
