"""Figures of merit, and how far they can be trusted."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

BOOTSTRAP_DRAWS = 1000


def roc_auc(labels: ArrayLike, scores: ArrayLike, weights: ArrayLike | None = None) -> float | None:
    """The chance that a positive outscores a negative, with ties as half. None without both."""
    is_positive = np.asarray(labels, bool)
    weight = np.ones(len(is_positive)) if weights is None else np.asarray(weights)
    _, level = np.unique(np.asarray(scores), return_inverse=True)
    positives = np.bincount(level, weight * is_positive)
    negatives = np.bincount(level, weight * ~is_positive)
    if not positives.sum() or not negatives.sum():
        return None
    beaten = negatives.cumsum() - negatives / 2
    return float(positives @ beaten / (positives.sum() * negatives.sum()))


def auc_interval(
    labels: ArrayLike, scores: ArrayLike, sources: Sequence[str]
) -> tuple[float, float] | None:
    """A 95% interval, from drawing whole sources with replacement."""
    names, source_of = np.unique(sources, return_inverse=True)
    draws = np.random.default_rng(0).multinomial(
        len(names), np.full(len(names), 1 / len(names)), BOOTSTRAP_DRAWS
    )
    aucs = [auc for n in draws if (auc := roc_auc(labels, scores, n[source_of])) is not None]
    if len(names) < 2 or not aucs:
        return None
    low, high = np.percentile(aucs, [2.5, 97.5])
    return float(low), float(high)
