"""An anomaly model's test: its figures, its protocol in words, and the saved report."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import fmean

from vedette.tasks.anomaly import metrics
from vedette.tasks.anomaly.prediction import UNNAMED, Prediction, as_video_prediction
from vedette.tasks.folders import NORMAL, LabelledVideo
from vedette.tasks.report import start_report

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

    def samples(self, predictions: list[Prediction]) -> metrics.Samples:
        """Pair predictions with labels: by frame if spans are marked, and else by video."""
        pool = (
            metrics.frame_samples
            if metrics.has_frame_labels(self.videos)
            else metrics.video_samples
        )
        return pool(self.videos, predictions)


def save_anomaly_report(folder: Path, trials: Sequence[Trial]) -> list[Path]:
    """Predictions are of every run; plots are of the first, but for the confusion of folds."""
    from vedette.tasks.plots import plot_confusion

    rows = [
        {"run": run, "true_label": video.label, "true_spans": video.spans}
        | asdict(as_video_prediction(video.path, prediction, trial.classes, trial.names_only))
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


@dataclass(frozen=True)
class Figures:
    """The results of one trial. A figure that does not apply is None.

    `accuracy` is of naming: of the anomalous videos, or of all if the method only names.
    """

    auc: float | None = None
    auc_interval: tuple[float, float] | None = None
    false_alarm_rate: float | None = None
    accuracy: float | None = None


def figures_of(trial: Trial) -> Figures:
    """Measure a trial's predictions against its videos' labels."""
    right = [
        prediction.name(trial.classes) == video.label
        for video, prediction in zip(trial.videos, trial.predictions, strict=True)
        if trial.names_only
        or (video.label != NORMAL and prediction.classes is not None and len(trial.classes) > 1)
    ]
    accuracy = fmean(right) if right else None
    if trial.names_only:
        return Figures(accuracy=accuracy)
    samples = trial.samples(trial.predictions)
    rate = metrics.false_alarm_rate(trial.videos, trial.predictions)
    return Figures(samples.auc(), samples.auc_interval(), rate, accuracy)


def protocol_of(trial: Trial, how: str) -> str:
    """Say in words what was tested and measured. `how` describes the split and training."""
    parts = [f"{trial.method} on {trial.extractor}", how, f"{len(trial.videos)} test videos"]
    parts += _measures(trial.videos) if not trial.names_only else ["accuracy over whole videos"]
    return "; ".join(parts)


def _measures(videos: Sequence[LabelledVideo]) -> Iterator[str]:
    if metrics.has_frame_labels(videos):
        yield "one ROC over all frames at 30 a second, trailing frames taking the last score"
    else:
        yield "no spans are marked, so AUC is over whole videos, each by its top score"
    has_normal = any(video.label == NORMAL for video in videos)
    counted = "frames of normal videos" if has_normal else "unmarked frames"
    yield f"false alarms are {counted} above 0.5"
