"""Save an anomaly evaluation's predictions and plots."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from vedette.tasks.anomaly import scores
from vedette.tasks.anomaly.prediction import UNNAMED, Prediction
from vedette.tasks.folders import NORMAL, LabelledVideo
from vedette.tasks.report import start_report
from vedette.training.predict import describe

PLOTTED_VIDEOS, PLOTTED_NORMAL, STAGED_VIDEOS = 24, 3, 6


@dataclass(frozen=True)
class Trial:
    """One model's predictions for the test videos, also at earlier steps of its training."""

    method: str
    extractor: str
    classes: list[str]
    videos: list[LabelledVideo]
    predictions: list[Prediction]
    names_only: bool = False
    stages: dict[int, list[Prediction]] = field(default_factory=dict)

    def samples(self, predictions: list[Prediction]) -> scores.Samples:
        pool = scores.frames if scores.has_frame_labels(self.videos) else scores.whole_videos
        return pool(self.videos, predictions)


def save_anomaly_report(folder: Path, trials: Sequence[Trial]) -> list[Path]:
    """Predictions are of every run; plots are of the first, but for the confusion of folds."""
    from vedette.tasks.plots import plot_confusion

    rows = [
        {"run": run, "true_label": video.label, "true_spans": video.spans}
        | asdict(describe(video.path, prediction, trial.classes, trial.names_only))
        for run, trial in enumerate(trials)
        for video, prediction in zip(trial.videos, trial.predictions, strict=True)
    ]
    saved = [start_report(folder, rows), folder / "confusion.png"]
    first = trials[0]
    shown = [row for row in rows if first.names_only or row["run"] == 0]
    pairs = [(str(row["true_label"]), str(row["label"])) for row in shown]
    if first.predictions[0].classes is None:
        pairs = [(_unnamed(true), _unnamed(predicted)) for true, predicted in pairs]
    plot_confusion(saved[1], pairs)
    return saved if first.names_only else saved + _plot_scores(folder, first)


def _unnamed(label: str) -> str:
    return NORMAL if label == NORMAL else UNNAMED


def _plot_scores(folder: Path, trial: Trial) -> list[Path]:
    from vedette.tasks.plots import Trace, plot_roc, plot_traces

    versions = {f"step {step}": each for step, each in trial.stages.items()} | {
        "final": trial.predictions
    }

    def trace(index: int, version: str) -> Trace:
        video, prediction = trial.videos[index], versions[version][index]
        title = f"{ascii(video.path.stem)[1:-1]} ({video.label}), {version}"
        return Trace(title, prediction.known_edges_s(video.path), prediction.scores, video.spans)

    def spread(is_normal: bool, most: int) -> list[int]:
        indexes = [n for n, v in enumerate(trial.videos) if (v.label == NORMAL) == is_normal]
        return indexes[:: max(1, len(indexes) // most)][:most]

    saved = [folder / "roc.png", folder / "scores.png"]
    curves = {name: trial.samples(each) for name, each in versions.items()}
    plot_roc(saved[0], {name: (s.labels, s.scores, s.counts) for name, s in curves.items()})
    shown = spread(False, PLOTTED_VIDEOS - PLOTTED_NORMAL) + spread(True, PLOTTED_NORMAL)
    plot_traces(saved[1], [trace(index, "final") for index in shown])
    if trial.stages:
        saved.append(folder / "stages.png")
        shown = spread(False, STAGED_VIDEOS - 1) + spread(True, 1)
        plot_traces(saved[2], [trace(n, name) for n in shown for name in versions], len(versions))
    return saved
