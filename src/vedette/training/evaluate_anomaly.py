"""Measure an anomaly model, or train and measure a method by the data set's protocol."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

from vedette.core.files import PathLike
from vedette.core.progress import OnProgress, no_progress
from vedette.perception.encoder import EXTRACTOR
from vedette.tasks.anomaly import scores
from vedette.tasks.anomaly.data import AnomalyData, read_anomaly_data, with_normal_time
from vedette.tasks.anomaly.report import Trial, save_anomaly_report
from vedette.tasks.anomaly.unusual_evaluation import predict_unusual
from vedette.tasks.folders import NORMAL, LabelledVideo
from vedette.tasks.model_file import read_info
from vedette.tasks.report import require_plots
from vedette.tasks.run import Run
from vedette.tasks.trials import mean_and_spread, overlap_note, seeds_to_run
from vedette.training.train_anomaly import fit_anomaly, needs_videos

if TYPE_CHECKING:
    from vedette.tasks.anomaly.trained import TrainedModel


@dataclass(frozen=True)
class Figures:
    """`accuracy` is of naming: of the anomalous videos, or of all if the method only names."""

    auc: float | None = None
    auc_interval: tuple[float, float] | None = None
    false_alarm_rate: float | None = None
    accuracy: float | None = None


@dataclass(frozen=True)
class AnomalyEvaluation:
    """Means over `runs`, which are seeds or folds; `spread` holds their standard deviations."""

    protocol: str
    auc: float | None
    false_alarm_rate: float | None
    accuracy: float | None
    spread: dict[str, float]
    runs: list[Figures]
    saved: list[Path] = field(default_factory=list)


def evaluate_anomaly(
    data: PathLike,
    *,
    model: PathLike | None = None,
    method: str | None = None,
    seed: int = 0,
    seeds: int = 1,
    settings: Mapping[str, object] | None = None,
    weights: PathLike | None = None,
    out: PathLike | None = None,
    on_progress: OnProgress = no_progress,
) -> AnomalyEvaluation:
    """Give `model`, or a `method` to train for each of `seeds`; with neither, test `unusual`.

    Predictions and plots are saved in the folder `out`, if it is given.
    """
    require_plots(out)
    c3d = Path(weights) if weights else None
    is_untrained = method == "unusual" and not model
    all_seeds = seeds_to_run(model, None if is_untrained else method, seed, seeds, settings)
    if model:
        is_on_files = read_info(Path(model)).extractor.startswith("files")
        dataset = read_anomaly_data(Path(data), use_videos=not is_on_files)
        trials, how = _test_model(dataset, Path(model), c3d, on_progress)
    elif method in (None, "unusual"):
        (ordinary, tested), how = read_anomaly_data(Path(data), use_videos=True).split()
        predictions = list(predict_unusual(with_normal_time(ordinary), tested, on_progress))
        trials = [Trial("unusual", EXTRACTOR, ["unusual"], tested, predictions)]
        how += "; fitted to the unmarked training time, with no warm-up"
    else:
        assert method
        dataset = read_anomaly_data(Path(data), needs_videos(method, c3d))
        trials, how = _test_method(dataset, method, settings or {}, all_seeds, c3d, on_progress)
    runs = [_figures(trial) for trial in trials]
    names = ("auc", "false_alarm_rate", "accuracy")
    means, spread = mean_and_spread({name: getattr(run, name) for name in names} for run in runs)
    return AnomalyEvaluation(
        protocol=_protocol(trials[0], how),
        auc=means.get("auc"),
        false_alarm_rate=means.get("false_alarm_rate"),
        accuracy=means.get("accuracy"),
        spread=spread,
        runs=runs,
        saved=save_anomaly_report(Path(out), trials) if out else [],
    )


def _test_model(
    dataset: AnomalyData, path: Path, weights: Path | None, on_progress: OnProgress
) -> tuple[list[Trial], str]:
    from vedette.tasks.anomaly.trained import TrainedModel

    model, tested = TrainedModel.load(path, "anomaly"), dataset.part("test")
    how = f"{path.name}, trained with seed {model.info.seed}{overlap_note(model.info, tested)}"
    return [_trial(model, tested, weights, on_progress, with_stages=True)], how


def _test_method(
    dataset: AnomalyData,
    method: str,
    settings: Mapping[str, object],
    seeds: range,
    weights: Path | None,
    on_progress: OnProgress,
) -> tuple[list[Trial], str]:
    from vedette.tasks.anomaly.trained import find_method

    if find_method(method).names_whole_videos:
        splits, how = dataset.naming_folds()
    else:
        split, how = dataset.split()
        splits = [split]
    trials: list[Trial] = []
    for seed in seeds:
        for training, tested in splits:
            model = fit_anomaly(training, method, settings, Run(seed, None, weights, on_progress))
            trials.append(_trial(model, tested, weights, on_progress, with_stages=not trials))
    chosen = "the step chosen on validation sources" if model.info.validation else "the last step"
    seeds_text = f"seeds {seeds[0]} to {seeds[-1]}" if len(seeds) > 1 else f"seed {seeds[0]}"
    return trials, f"{how}; {seeds_text}" + f"; {chosen}" * bool(model.info.step) + overlap_note(
        model.info, tested
    )


def _trial(
    model: "TrainedModel",
    tested: list[LabelledVideo],
    weights: Path | None,
    on_progress: OnProgress,
    with_stages: bool,
) -> Trial:
    info, names_only = model.info, model.method.names_whole_videos
    stages = info.stages if with_stages and not names_only else []
    return Trial(
        method=info.method,
        extractor=info.extractor,
        classes=info.classes,
        videos=tested,
        predictions=list(model.predict(tested, weights, on_progress)),
        names_only=names_only,
        stages={step: list(model.predict(tested, weights, on_progress, step)) for step in stages},
    )


def _figures(trial: Trial) -> Figures:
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
    rate = scores.false_alarm_rate(trial.videos, trial.predictions)
    return Figures(samples.auc(), samples.auc_interval(), rate, accuracy)


def _protocol(trial: Trial, how: str) -> str:
    parts = [f"{trial.method} on {trial.extractor}", how, f"{len(trial.videos)} test videos"]
    parts += _measures(trial.videos) if not trial.names_only else ["accuracy over whole videos"]
    return "; ".join(parts)


def _measures(videos: Sequence[LabelledVideo]) -> Iterator[str]:
    if scores.has_frame_labels(videos):
        yield "one ROC over all frames at 30 a second, trailing frames taking the last score"
    else:
        yield "no spans are marked, so AUC is over whole videos, each by its top score"
    has_normal = any(video.label == NORMAL for video in videos)
    counted = "frames of normal videos" if has_normal else "unmarked frames"
    yield f"false alarms are {counted} above 0.5"
