"""Figures of merit, and how far they can be trusted."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

BOOTSTRAP_DRAWS = 1000


def roc_curve(
    labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None
) -> NDArray[np.float64]:
    """(2, points): false and true positive rates at falling thresholds; NaN without both."""
    is_positive = np.asarray(labels, bool)
    weight = np.ones(len(is_positive)) if weights is None else np.asarray(weights)
    _, level = np.unique(-np.asarray(scores, float), return_inverse=True)
    counts = np.stack(
        [np.bincount(level + 1, weight * side) for side in (~is_positive, is_positive)]
    )
    with np.errstate(invalid="ignore"):
        return np.asarray(counts.cumsum(axis=1) / counts.sum(axis=1, keepdims=True))


def roc_auc(labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> float | None:
    """The chance that a positive outscores a negative, with ties as half. None without both."""
    false_rate, true_rate = roc_curve(labels, scores, weights)
    area = float(np.trapezoid(true_rate, false_rate))
    return None if np.isnan(area) or not len(false_rate) else area


def best_threshold(labels: ArrayLike, scores: ArrayLike) -> float:
    """Where the true positive rate most exceeds the false one, midway between two scores."""
    false_rate, true_rate = roc_curve(labels, scores)
    levels = np.concatenate([[1], np.unique(np.asarray(scores, float))[::-1], [0]])
    best = int(np.argmax(true_rate - false_rate))
    return float(levels[best : best + 2].mean())


def auc_interval(
    labels: ArrayLike, scores: ArrayLike, sources: ArrayLike, weights: ArrayLike = 1
) -> tuple[float, float] | None:
    """A 95% interval, from drawing whole sources with replacement."""
    names, source_of = np.unique(sources, return_inverse=True)
    draws = np.random.default_rng(0).multinomial(
        len(names), np.full(len(names), 1 / len(names)), BOOTSTRAP_DRAWS
    )
    aucs = [
        auc for n in draws if (auc := roc_auc(labels, scores, n[source_of] * weights)) is not None
    ]
    if len(names) < 2 or not aucs:
        return None
    low, high = np.percentile(aucs, [2.5, 97.5])
    return float(low), float(high)


def share_interval(share: float, count: int) -> tuple[float, float]:
    """Wilson's 95% interval for a share that was measured on `count` cases."""
    extra = 1.96**2 / count
    reach = math.sqrt(extra * share * (1 - share) + extra**2 / 4)
    return (share + extra / 2 - reach) / (1 + extra), (share + extra / 2 + reach) / (1 + extra)
