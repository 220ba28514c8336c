"""Measure an action model, or train and measure a method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.progress import OnProgress, no_progress, reporting
from vedette.tasks.actions.classifier import ActionClassifier
from vedette.tasks.actions.clip import read_clip
from vedette.tasks.actions.data import read_action_data
from vedette.tasks.actions.linear import Array
from vedette.tasks.actions.training import train_actions
from vedette.tasks.features import parallel_map
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.metrics import share_interval
from vedette.tasks.model_file import save_model
from vedette.tasks.report import (
    mean_and_spread,
    overlap_note,
    require_plots,
    seeds_to_run,
    start_report,
)
from vedette.tasks.run import Run
from vedette.tasks.splits import part_of, train_and_test

FUSED = "all"


@dataclass(frozen=True)
class ActionEvaluation:
    """The accuracy of an action model on a data set's test clips.

    Means over seeds; `spread` holds their standard deviations. `interval` is what the number of
    test clips leaves open, at 95%. `streams` gives each one's accuracy alone, and `class_accuracy`
    the mean over classes.
    """

    protocol: str
    accuracy: float
    interval: tuple[float, float]
    class_accuracy: float
    streams: dict[str, float]
    spread: dict[str, float]


def evaluate_actions(
    data: PathLike,
    *,
    model: PathLike | None = None,
    method: str | None = None,
    seed: int = 0,
    seeds: int = 1,
    settings: Mapping[str, object] | None = None,
    weights: PathLike | None = None,
    split: int = 1,
    quick: bool = False,
    fuse: str | None = None,
    out: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> ActionEvaluation:
    """Give `model`, or a `method` to train for each of `seeds`; with neither, the default one."""
    require_plots(out)
    method = method or (None if model else "fused")
    all_seeds = seeds_to_run(model, method, seed, seeds, settings)
    videos, official = read_action_data(Path(data), split)
    if method:
        (training, tested), how = train_and_test(videos)
    else:
        tested, how = part_of(videos, "test"), Path(model or "").name
    runs = []
    with TemporaryDirectory() as scratch:
        for each in all_seeds:
            file = Path(model or Path(scratch, str(each)))
            if method:
                run = Run(each, None, Path(weights) if weights else None, on_progress)
                save_model(file, train_actions(training, method, settings or {}, run))
            classifier = ActionClassifier(file, quick, fuse, keep=not method)
            runs.append(_test(classifier, tested, on_progress))
            if out and len(runs) == 1:
                _save(Path(out), tested, classifier.info.classes, runs[0])
    labels = np.array([classifier.info.classes.index(video.label) for video in tested])
    means, spread = mean_and_spread(_figures(run, labels) for run in runs)
    accuracy, class_accuracy = means.pop("accuracy"), means.pop("class_accuracy")
    parts = [
        f"{classifier.info.method}, {'+'.join(f'{n}:{w:g}' for n, w in classifier.fusion.items())}"
    ]
    parts += [official or how, f"{len(tested)} test clips"]
    if classifier.fusion.keys() - {"encoder", "motion"}:
        parts.append("5 snippets, one crop" if quick else "25 snippets, ten crops")
    protocol = "; ".join(parts) + overlap_note(classifier.info, tested)
    interval = share_interval(accuracy, len(tested))
    return ActionEvaluation(protocol, accuracy, interval, class_accuracy, means, spread)


def _test(
    classifier: ActionClassifier, videos: Sequence[LabelledVideo], on_progress: OnProgress
) -> dict[str, Array]:
    """Each stream's logits, and the fused chances, a row for each video."""
    if unknown := {video.label for video in videos} - set(classifier.info.classes):
        raise UsageError(f"the model does not know the action {min(unknown)!r}")

    def name(path: Path) -> dict[str, Array]:
        clip = read_clip(path, classifier.settings)
        logits = {stream: classifier.logits(clip, stream) for stream in classifier.fusion}
        return logits | {FUSED: classifier.fused(logits)}

    named = parallel_map(name, [video.path for video in videos])
    rows = list(reporting(named, "Testing", len(videos), on_progress))
    return {stream: np.stack([row[stream] for row in rows]) for stream in rows[0]}


def _figures(run: dict[str, Array], labels: np.ndarray) -> dict[str, float]:
    is_right = {name: scores.argmax(axis=1) == labels for name, scores in run.items()}
    fused = is_right.pop(FUSED)
    by_class = [fused[labels == label].mean() for label in np.unique(labels)]
    figures = {"accuracy": fused.mean(), "class_accuracy": np.mean(by_class)}
    figures |= {name: each.mean() for name, each in is_right.items()}
    return {name: float(value) for name, value in figures.items()}


def _save(
    folder: Path, videos: Sequence[LabelledVideo], classes: list[str], run: dict[str, Array]
) -> None:
    from vedette.tasks.plots import plot_confusion

    named = [classes[best] for best in run[FUSED].argmax(axis=1)]
    start_report(
        folder,
        (
            {"file": video.path, "label": video.label, "predicted": named[n], "classes": classes}
            | {stream: scores[n].round(4).tolist() for stream, scores in run.items()}
            for n, video in enumerate(videos)
        ),
    )
    plot_confusion(
        folder / "confusion.png", [(v.label, n) for v, n in zip(videos, named, strict=True)]
    )
