"""Logistic regression on fixed features, and the weights with which streams are fused."""

from collections.abc import Mapping
from itertools import product

import numpy as np
from numpy.typing import NDArray

FUSION_WEIGHTS = (0, 0.25, 0.5, 1, 2)
NEARLY_BEST = 0.05

Array = NDArray[np.floating]


def log_softmax(logits: Array) -> Array:
    """Logits to log chances, along the last axis."""
    shifted = logits - logits.max(axis=-1, keepdims=True)
    return np.asarray(shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True)))


def fit_linear(features: Array, labels: NDArray[np.intp], classes: int, ridge: float) -> Array:
    """Fit a logistic regression to (clips, features), with every class counting alike.

    The weights are (features + 1, classes), the last row being the bias.
    """
    from scipy.optimize import minimize

    mean, spread = features.mean(axis=0), features.std(axis=0)
    # Scaling up what hardly varies would make its noise count as much as anything else.
    spread = spread.clip(min=max(float(np.sqrt(np.mean(spread**2))), 1e-6))
    inputs = np.column_stack([(features - mean) / spread, np.ones(len(features))])
    shares = len(labels) / classes / np.bincount(labels)[labels, None]
    wanted = np.eye(classes)[labels]

    def loss(flat: Array) -> tuple[float, Array]:
        logs = log_softmax(inputs @ (weights := flat.reshape(-1, classes)))
        slope = inputs.T @ (shares * (np.exp(logs) - wanted)) + ridge * weights
        return float(-(shares * wanted * logs).sum() + ridge * (flat**2).sum() / 2), slope.ravel()

    start = np.zeros(inputs.shape[1] * classes)
    weights = minimize(loss, start, jac=True, method="L-BFGS-B").x.reshape(-1, classes)
    scaled = weights[:-1] / spread[:, None]
    return np.vstack([scaled, weights[-1] - mean @ scaled]).astype(np.float32)


def linear_logits(features: Array, weights: Array) -> Array:
    """(..., features) to (..., classes), with the weights that `fit_linear` gave."""
    return np.asarray(features @ weights[:-1] + weights[-1])


def accuracy_of(logits: Array, labels: NDArray[np.intp]) -> float:
    """The share of the rows of (clips, classes) logits whose top class is the label."""
    return float(np.mean(logits.argmax(axis=1) == labels))


def is_clear_gain(before: float, after: float, count: int) -> bool:
    """Whether an accuracy on `count` clips rose by more than its standard error can be."""
    return bool(after - before > 0.5 / count**0.5)


def choose_fusion(held_out: Mapping[str, Array], labels: NDArray[np.intp]) -> dict[str, float]:
    """The weights of each stream's logits under which held-out clips are likeliest.

    A few sources cannot tell close streams apart, so one that is nearly the best is never dropped.
    """
    accuracies = [accuracy_of(logits, labels) for logits in held_out.values()]
    levels = [FUSION_WEIGHTS[int(each >= max(accuracies) - NEARLY_BEST) :] for each in accuracies]

    def loss(fusion: tuple[float, ...]) -> float:
        logits = np.tensordot(fusion, list(held_out.values()), 1)
        return -float(log_softmax(logits)[np.arange(len(labels)), labels].mean())

    return dict(zip(held_out, min(product(*levels), key=loss), strict=True))
