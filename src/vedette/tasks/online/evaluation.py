"""Measure an online model, or train and measure a method."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from vedette.core.errors import UsageError
from vedette.core.files import PathLike
from vedette.core.progress import OnProgress, no_progress
from vedette.core.spans import Span
from vedette.tasks.folders import LabelledVideo
from vedette.tasks.online.data import OnlineData, read_online_data, targets_of
from vedette.tasks.online.features import FILES, edges_of
from vedette.tasks.online.metrics import delays_s, precisions_by_class
from vedette.tasks.online.options import DEFAULT
from vedette.tasks.online.stream import OnlineStream
from vedette.tasks.report import (
    mean_and_spread,
    overlap_note,
    require_plots,
    seeds_to_run,
    start_report,
)
from vedette.tasks.run import Run
from vedette.tasks.splits import part_of, train_and_test

PLOTTED_VIDEOS = 8


@dataclass(frozen=True)
class Anticipation:
    """How well the model foresees the action `ahead_s` seconds before it is seen."""

    ahead_s: float
    map: float
    mcap: float


@dataclass(frozen=True)
class OnlineEvaluation:
    """The per-step precision of an online model on a data set's test videos.

    Means over seeds; `spread` holds their standard deviations. `detected` is the share of actions
    that were named while they lasted, and `delay_s` the median time that this took. `classes` gives
    each one's average precision.
    """

    protocol: str
    map: float
    mcap: float
    detected: float
    delay_s: float | None
    anticipation: list[Anticipation]
    classes: dict[str, float]
    spread: dict[str, float]


@dataclass(frozen=True)
class _Tested:
    video: LabelledVideo
    edges_s: NDArray[np.float64]
    spans: list[tuple[int, Span]]
    targets: NDArray[np.float32]
    chances: NDArray[np.float32]


def evaluate_online(
    data: PathLike,
    *,
    model: PathLike | None = None,
    method: str | None = None,
    seed: int = 0,
    seeds: int = 1,
    settings: Mapping[str, object] | None = None,
    out: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> OnlineEvaluation:
    """Give `model`, or a `method` to train for each of `seeds`; with neither, the default one."""
    require_plots(out)
    method = method or (None if model else DEFAULT)
    all_seeds, labelled = (
        seeds_to_run(model, method, seed, seeds, settings),
        read_online_data(Path(data)),
    )
    if method:
        (training, videos), how = train_and_test(labelled.videos)
    else:
        videos, how = part_of(labelled.videos, "test"), Path(model or "").name
    from vedette.tasks.online.training import train_online

    runs = []
    for each in all_seeds:
        run = Run(each, on_progress=on_progress)
        stream = OnlineStream(
            train_online(labelled, training, method, settings or {}, run)
            if method
            else Path(model or "")
        )
        tested = _test(stream, labelled, videos, on_progress)
        runs.append(_figures(tested, stream.classes))
        if out and len(runs) == 1:
            _save(Path(out), tested, stream.classes)
    means, spread = mean_and_spread(runs)
    steps = sum(int(each.targets.any(axis=1).sum()) for each in tested)
    return OnlineEvaluation(
        protocol=(
            f"{stream.info.method} on {stream.info.extractor}; {how}; {steps:,} steps of "
            f"{stream.step_s:.3g} s from {len(videos)} videos, pooled; background has no AP"
            + overlap_note(stream.info, videos)
        ),
        map=means["map"],
        mcap=means["mcap"],
        detected=means["detected"],
        delay_s=means.get("delay_s"),
        anticipation=[
            Anticipation(round(n * stream.step_s, 3), means[f"map+{n}"], means[f"mcap+{n}"])
            for n in range(1, tested[0].chances.shape[1])
            if f"map+{n}" in means
        ],
        classes={name: means[f"ap {name}"] for name in stream.classes if f"ap {name}" in means},
        spread={
            name: spread[name] for name in ("map", "mcap", "detected", "delay_s") if name in spread
        },
    )


def _test(
    stream: OnlineStream, data: OnlineData, videos: Sequence[LabelledVideo], on_progress: OnProgress
) -> list[_Tested]:
    if bool(data.columns) != (stream.info.extractor == FILES):
        raise UsageError(
            "a model of files of features cannot score videos, nor the other way round"
        )
    tested, classes = [], stream.classes
    features = stream.features.read([video.path for video in videos], on_progress)
    for video, rows in zip(videos, features, strict=True):
        stream.reset()
        spans = data.spans(video, edges_s := edges_of(rows, stream.step_s))
        targets = targets_of(spans, edges_s, classes)
        actions = [(classes.index(name), span) for name, span in spans if name in classes[1:]]
        tested.append(_Tested(video, edges_s, actions, targets, stream.run(rows)))
    if not any(each.targets[:, 1:].any() for each in tested):
        raise UsageError("no action is marked in the test videos")
    return tested


def _figures(tested: list[_Tested], classes: list[str]) -> dict[str, float | None]:
    figures: dict[str, float | None] = {}
    for ahead in range(tested[0].chances.shape[1]):
        targets = np.concatenate([each.targets[ahead:] for each in tested])
        chances = np.concatenate([each.chances[: -ahead or None, ahead] for each in tested])
        if by_class := precisions_by_class(targets, chances):
            names = (f"{name}+{ahead}" if ahead else name for name in ("map", "mcap"))
            figures |= zip(names, np.mean(list(by_class.values()), axis=0).tolist(), strict=True)
        if not ahead:
            figures |= {f"ap {classes[n]}": plain for n, (plain, _) in by_class.items()}
    delays = np.array([d for t in tested for d in delays_s(t.spans, t.edges_s, t.chances[:, 0])])
    found = delays[~np.isnan(delays)]
    delay_s = float(np.median(found)) if len(found) else None
    return figures | {"detected": len(found) / len(delays), "delay_s": delay_s}


def _save(folder: Path, tested: list[_Tested], classes: list[str]) -> None:
    from vedette.tasks.plots import plot_timelines

    start_report(
        folder,
        (
            {"file": each.video.path, "classes": classes, "times_s": each.edges_s.round(3).tolist()}
            | {"scores": each.chances[:, 0].astype(float).round(4).tolist()}
            for each in tested
        ),
    )
    shown = tested[:: -(-len(tested) // PLOTTED_VIDEOS)]
    plot_timelines(
        folder / "scores.png",
        classes,
        [(each.video.path.stem, each.edges_s, each.chances[:, 0], each.spans) for each in shown],
    )
