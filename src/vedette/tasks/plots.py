"""The pictures that `eval` saves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from vedette.core.spans import Span
from vedette.tasks.metrics import roc_auc, roc_curve

# Names of files and labels are plain text, even with a dollar sign in them.
plain_text = rc_context({"text.parse_math": False})
COLUMNS = 3


@dataclass(frozen=True)
class Trace:
    """One video's scores over time, and the spans that are marked in it."""

    title: str
    edges_s: NDArray[np.float64]
    scores: NDArray[np.float32]
    spans: Sequence[Span]


@plain_text
def plot_roc(
    path: Path, curves: Mapping[str, tuple[ArrayLike, ArrayLike, ArrayLike | None]]
) -> None:
    """Save ROC curves, each given as labels, scores and weights."""
    figure = Figure((5.5, 5.5), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], ":", color="grey", label="chance")
    for name, samples in curves.items():
        if (auc := roc_auc(*samples)) is not None:
            axes.plot(*roc_curve(*samples), label=f"{name}: AUC {auc:.3f}")
    axes.set(xlabel="false positive rate", ylabel="true positive rate", xlim=(0, 1), ylim=(0, 1.01))
    axes.legend(loc="lower right")
    figure.savefig(path)


@plain_text
def plot_confusion(path: Path, pairs: Sequence[tuple[str, str]]) -> None:
    """Save a confusion matrix, from each video's true and predicted class."""
    names = sorted({name for pair in pairs for name in pair})
    counts = np.zeros((len(names), len(names)), int)
    for true, predicted in pairs:
        counts[names.index(true), names.index(predicted)] += 1
    shares = counts / counts.sum(axis=1, keepdims=True).clip(min=1)
    figure = Figure((3 + 0.4 * len(names),) * 2, layout="constrained")
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(counts).tolist():
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=colour)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="predicted", ylabel="true")
    figure.savefig(path)


@plain_text
def plot_traces(path: Path, traces: Sequence[Trace], columns: int = COLUMNS) -> None:
    """Save a grid of videos' scores over time, with their marked spans shaded."""
    rows = -(-len(traces) // columns)
    figure = Figure((3.8 * columns, 1.6 * rows + 0.3), layout="constrained")
    for n, trace in enumerate(traces, 1):
        axes = figure.add_subplot(rows, columns, n)
        for start_s, end_s in trace.spans:
            axes.axvspan(start_s, end_s, color="tab:red", alpha=0.2, linewidth=0)
        axes.stairs(trace.scores, trace.edges_s, baseline=None, linewidth=1.3)
        axes.set(xlim=(0, max(trace.edges_s[-1], 0.1)), ylim=(-0.03, 1.03))
        axes.set_title(trace.title, fontsize=9)
    figure.supxlabel("Score over seconds; red is the labelled event", fontsize=9)
    figure.savefig(path)


@plain_text
def plot_timelines(
    path: Path,
    classes: Sequence[str],
    videos: Sequence[tuple[str, NDArray[np.float64], NDArray[np.float32], list[tuple[int, Span]]]],
) -> None:
    """Save each action's chance over time, with a panel for each video.

    Each video is its title, its steps' edges and chances, and its labelled spans by class.
    """
    figure = Figure((11, len(videos) * (0.7 + 0.12 * len(classes)) + 0.4), layout="constrained")
    for n, (title, edges_s, chances, spans) in enumerate(videos, 1):
        axes = figure.add_subplot(len(videos), 1, n)
        extent = edges_s[0], edges_s[-1], len(classes) - 0.5, 0.5
        axes.imshow(
            chances.T[1:],
            "Blues",
            aspect="auto",
            vmin=0,
            vmax=1,
            extent=extent,
            interpolation="none",
        )
        for action, span in spans:
            axes.hlines(action, *span, color="tab:red", linewidth=1.5)
        axes.set_yticks(range(1, len(classes)), classes[1:], fontsize=7)
        axes.set_title(title, fontsize=9)
    figure.supxlabel("Chance of each action over seconds; red is the label", fontsize=9)
    figure.savefig(path)
