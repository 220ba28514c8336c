"""Per-step average precision, and how soon an action is noticed."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from vedette.core.spans import Span
from vedette.tasks.metrics import roc_curve


def average_precisions(
    labels: NDArray[np.bool_], scores: NDArray[np.floating]
) -> tuple[float, float]:
    """AP, and the calibrated AP that equal numbers of positives and negatives would give."""
    false_rate, true_rate = np.nan_to_num(roc_curve(labels, scores))
    gains, imbalance = np.diff(true_rate), (~labels).sum() / labels.sum()
    plain, calibrated = (
        float(gains @ (true_rate[1:] / (true_rate[1:] + weight * false_rate[1:]).clip(min=1e-12)))
        for weight in (imbalance, 1)
    )
    return plain, calibrated


def precisions_by_class(
    targets: NDArray[np.float32], chances: NDArray[np.float32]
) -> dict[int, tuple[float, float]]:
    """For each action that occurs. Steps whose targets are all zero do not count."""
    is_known = targets.any(axis=1)
    labels, chances = targets[is_known] > 0, chances[is_known]
    occurring = [n for n in range(1, labels.shape[1]) if labels[:, n].any()]
    return {n: average_precisions(labels[:, n], chances[:, n]) for n in occurring}


def delays_s(
    spans: Iterable[tuple[int, Span]], edges_s: NDArray[np.float64], chances: NDArray[np.float32]
) -> Iterator[float]:
    """From each action's start to the end of its first step that names it; NaN if none does."""
    named = chances.argmax(axis=1)
    for action, (start_s, end_s) in spans:
        found = np.flatnonzero((named == action) & (edges_s[1:] > start_s) & (edges_s[:-1] < end_s))
        yield float(edges_s[found[0] + 1] - start_s) if len(found) else np.nan
